#include <stdexcept>

#include "channel_test.hpp"

namespace channel_tests::pipelines {

struct Pipelines : ChannelTest {
  std::shared_ptr<Record> record = std::make_shared<Record>();
};
LOOPYARD_ON_EVERY_TRANSPORT(Pipelines);

static_assert(sizeof(Echo) <= 56, "every idle connection pays for each of its handlers");

/// Appends its tag to what passes, in both directions.
struct Tag : Codec<ByteView, ByteView> {
  explicit Tag(std::string text) : tag(std::move(text)) {}
  void on_read(Context& context, ByteView data) override { context.fire_read(std::string(data.text()) + tag); }
  void on_write(Context& context, ByteView data) override { context.write(std::string(data.text()) + tag); }
  std::string tag;
};

struct Digits : Codec<ByteView, int> {
  void on_read(Context& context, ByteView data) override {
    for (const char digit : data.text()) context.fire_read(digit - '0');
  }
  void on_write(Context& context, int number) override {
    if (number < 0) throw std::range_error("no minus signs");
    context.write(std::to_string(number));
  }
};

struct Doubler : Handler<int> {
  void on_read(Context& context, int number) override { context.write(2 * number); }
};

/// Throws from the callback called `where`, and keeps its errors to itself.
struct Thrower : Codec<ByteView, ByteView> {
  Thrower(std::shared_ptr<Record> record, std::string callback) : seen(std::move(record)), where(std::move(callback)) {}
  void reach(const std::string& callback) const {
    if (where.find(callback) != std::string::npos) throw std::runtime_error("thrown in " + callback);
  }
  void on_added(Context& /*context*/) override { reach("added"); }
  void on_read(Context& /*context*/, ByteView /*data*/) override { reach("read"); }
  void on_flush(Context& /*context*/) override { reach("flush"); }
  void on_user_event(Context& context, const std::any& /*event*/) override {
    context.schedule([this] { reach("timer"); }, 0s);
  }
  void on_close(Context& context) override {
    reach("close");
    context.close();
  }
  void on_error(Context& /*context*/, const Failure& failure) override {
    seen->note_error(failure);
    reach("error");
  }
  std::shared_ptr<Record> seen;
  std::string where;
};

TEST_P(Pipelines, ReadsGoToTheTailAndWritesToTheHead) {
  const Pair pair = connected_pair({.server = {.pipeline = [](Pipeline& pipeline) {
                                      auto& last = pipeline.emplace_back<Tag>("c");
                                      pipeline.emplace_after<Tag>(pipeline.emplace_front<Tag>("a"), "b");
                                      pipeline.emplace_before<Echo>(last);
                                    }}});
  pair.client.write(">");
  ASSERT_TRUE(receives(pair.client, ">abba")) << "a context's write starts at its neighbour";
  pair.server.write("<");
  EXPECT_TRUE(receives(pair.client, ">abba<cba")) << "a channel's write starts at the tail";
}

TEST_P(Pipelines, AnEncoderThatHoldsWritesBackHoldsTheOperationsBehindThem) {
  struct Gate : Encoder<ByteView> {
    void on_write(Context& context, ByteView data) override {
      held.emplace_back([&context, bytes = data.to_owned()] { context.write(bytes); });
    }
    void on_confirm(Context& context, const Promise<void>& written) override {
      held.emplace_back([&context, written] { context.confirm(written); });
    }
    void on_shutdown_output(Context& context) override {
      held.emplace_back([&context] { context.shutdown_output(); });
    }
    void on_user_event(Context& /*context*/, const std::any& /*event*/) override {
      for (Task& operation : std::exchange(held, {})) operation();
    }
    std::vector<Task> held;
  };
  const Pair pair = connected_pair({.client = {.pipeline = with<Gate>()}});
  const Future<void> written = pair.client.write_and_flush("held");
  pair.client.shutdown_output();
  let_loops_turn();
  ASSERT_FALSE(written.is_done() || pair.server.seen->saw("read") || pair.server.seen->saw("inactive"));
  pair.client.fire_user_event("open");
  await(written);
  EXPECT_TRUE(receives(pair.server, "held"));
  EXPECT_TRUE(sees(pair.server, "inactive"));
}

TEST_P(Pipelines, TypedMessagesPassThroughACodec) {
  const Pair pair = connected_pair({.server = {.pipeline = [](Pipeline& pipeline) {
                                      pipeline.emplace_back<Digits>();
                                      pipeline.emplace_back<EventHandler>();
                                      pipeline.emplace_back<Doubler>();
                                    }}});
  pair.client.write("147");
  ASSERT_TRUE(receives(pair.client, "2814"));
  await(pair.server.write_and_flush(99));
  EXPECT_TRUE(receives(pair.client, "281499"));
}

TEST_P(Pipelines, NeighboursOfDifferentTypesAreRefusedByName) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>()}});
  const auto refusal = [&](const PipelineInitializer& changes) {
    return settled(pair.server.edit_pipeline(changes)).failure().message();
  };
  EXPECT_THAT(refusal(with<Doubler>()), AllOf(HasSubstr("Doubler reads int"), HasSubstr("Echo before it gives")));
  EXPECT_THAT(refusal(with<Handler<ByteView, int>>()), HasSubstr("writes int, but the socket"));
  EXPECT_THAT(refusal([](Pipeline& pipeline) { pipeline.emplace_front<Digits>(); }), HasSubstr("Digits before it"));

  EXPECT_EQ(on_loop(pair.server, [&] { return pair.server.pipeline().size(); }), 2U);
  pair.client.write("unchanged");
  EXPECT_TRUE(receives(pair.client, "unchanged"));
}

TEST_P(Pipelines, OneEditMayPassThroughStatesThatWouldBeRefused) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>()}});
  await(pair.server.edit_pipeline([](Pipeline& pipeline) {
    pipeline.emplace_before<Digits>(pipeline.emplace_back<Doubler>());
    pipeline.remove(*pipeline.find<Echo>());
  }));
  EXPECT_THROW(on_loop(pair.server, [&] { pair.server.pipeline().remove(*pair.server.pipeline().find<Digits>()); }),
               Error);
  pair.client.write("4");
  EXPECT_TRUE(receives(pair.client, "8"));
}

TEST_P(Pipelines, AWriteOfTheWrongTypeOrOneThatThrowsFailsAlone) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Digits>()}});
  EXPECT_THAT(settled(pair.server.write_and_flush(1.5)).failure().message(), HasSubstr("a double was written"));
  EXPECT_THROW(await(pair.server.write_and_flush(-1)), std::range_error);
  EXPECT_THAT(pair.server.seen->errors(), IsEmpty()) << "a promise takes the failure in place of the handlers";

  pair.server.write("bytes, with no promise");
  ASSERT_TRUE(sees(pair.server, "error"));
  pair.server.write(7);
  EXPECT_TRUE(receives(pair.client, "7"));
}

TEST_P(Pipelines, WhatACallbackThrowsGoesToItsOwnHandler) {
  const Pair pair = connected_pair({.server = {.pipeline = with<Thrower>(record, "read timer flush close")}});
  pair.client.write("x");
  ASSERT_TRUE(run_until([&] { return record->saw("error"); }));
  pair.server.fire_user_event(0);
  ASSERT_TRUE(run_until([&] { return record->count("error") == 2; }));
  EXPECT_TRUE(pair.server.is_active());
  pair.server.flush();
  await(pair.server.close());

  const auto errors = record->errors();
  ASSERT_EQ(errors.size(), 4U);
  EXPECT_EQ(errors[0].message, "thrown in read");
  EXPECT_EQ(errors[1].message, "thrown in timer");
  EXPECT_EQ(errors[2].message, "thrown in flush");
  EXPECT_EQ(errors[3].message, "thrown in close");
  EXPECT_THAT(pair.server.seen->errors(), IsEmpty());
}

TEST_P(Pipelines, ErrorsThatNobodyTakesAreLoggedAndCloseNothing) {
  const auto fail = [](OnRead::Context&, ByteView) { throw std::runtime_error("left to the tail"); };
  const Pair pair = connected_pair(
      {.server = {.pipeline = with<Thrower>(record, "read error")}, .client = {.pipeline = with<OnRead>(fail)}});
  pair.client.write("x");
  pair.server.write("x");
  ASSERT_TRUE(run_until([&] { return log().contains("thrown in error") && log().contains("left to the tail"); }));
  let_loops_turn();
  EXPECT_TRUE(pair.server.is_active() && pair.client.is_active());
}

TEST_P(Pipelines, AHandlerThatThrowsWhenAddedIsRemovedAndReported) {
  const Pair pair = connected_pair();
  await(pair.server.edit_pipeline(with<Thrower>(record, "added")));
  ASSERT_EQ(pair.server.seen->errors().size(), 1U);
  EXPECT_EQ(pair.server.seen->errors()[0].message, "thrown in added");
  EXPECT_EQ(on_loop(pair.server, [&] { return pair.server.pipeline().find<Thrower>(); }), nullptr);
}

TEST_P(Pipelines, AnInitializerThatThrowsClosesItsChannel) {
  const Server server = await(recording_server({.pipeline = with<Doubler>()}).bind("127.0.0.1:0"));
  EXPECT_TRUE(sees(connect(server.local_address()), "inactive"));
  EXPECT_TRUE(log().contains("Doubler reads int"));

  const auto failing = recording_client(record, {.pipeline = [](Pipeline&) { throw std::range_error("no"); }});
  EXPECT_THROW(await(failing.connect(server.local_address())), std::range_error);
  EXPECT_THAT(record->events(), IsEmpty());
  EXPECT_TRUE(run_until([&] { return open_channels() == 0; }));
}

TEST_P(Pipelines, AWriteFromAnInitializerPassesThroughTheHandlersThatItAdds) {
  const auto greet = [](Pipeline& pipeline) {
    pipeline.emplace_back<Tag>(" encoded");
    pipeline.channel().write("hello");
  };
  const Pair pair = connected_pair({.server = {.pipeline = greet}, .client = {.pipeline = greet}});
  EXPECT_TRUE(receives(pair.client, "hello encoded"));
  EXPECT_TRUE(receives(pair.server, "hello encoded"));
}

TEST_P(Pipelines, WhatAReplacedHandlerPassesOnReachesItsReplacement) {
  struct Upgrade : Handler<ByteView> {
    void on_read(Context& context, ByteView data) override {
      context.pipeline().replace<Echo>(*this);
      EXPECT_TRUE(context.is_removed());
      context.write(still_alive);
      context.fire_read(data.skip(1));
    }
    std::string still_alive = "a string too long to be stored inline:";
  };
  const Pair pair = connected_pair({.server = {.pipeline = with<Upgrade>()}});
  pair.client.write("!rest");
  EXPECT_TRUE(receives(pair.client, "a string too long to be stored inline:rest"));
}

TEST_P(Pipelines, AHandlerSeesEventsOnlyBetweenAddedAndRemoved) {
  const Pair pair = connected_pair();
  pair.server.fire_user_event(1);
  pair.server.edit_pipeline(with<Recorder<>>(record));
  pair.server.fire_user_event(2);
  on_loop(pair.server, [&] {
    Pipeline& pipeline = pair.server.pipeline();
    auto& head = *pipeline.find<Recorder<>>();
    pipeline.remove(head);
    auto& late = *pipeline.find<Recorder<>>();
    pipeline.remove(late);
    pair.server.fire_user_event(3);
  });
  let_loops_turn();
  EXPECT_THAT(record->events(), ElementsAre("added", "user_event", "removed"));
  EXPECT_EQ(record.use_count(), 1) << "the handler was not destroyed";
}

TEST_P(Pipelines, NamesAreUniqueAndLeaveWithTheirHandlers) {
  const Pair pair = connected_pair();
  on_loop(pair.server, [&] {
    Pipeline& pipeline = pair.server.pipeline();
    auto& first = pipeline.emplace_back<Echo>();
    auto& second = pipeline.emplace_back<Echo>();
    pipeline.set_name(first, "echo");
    EXPECT_THROW(pipeline.set_name(second, "echo"), Error);
    EXPECT_EQ(pipeline.find("echo"), &first);
    pipeline.remove(first);
    EXPECT_EQ(pipeline.find("echo"), nullptr);
    EXPECT_THROW(pipeline.remove(first), Error);
    pipeline.set_name(second, "echo");
    EXPECT_EQ(pipeline.find("echo"), &second);
  });
  EXPECT_THROW(pair.server.pipeline().emplace_back<Echo>(), Error) << "off its loop";
}

TEST_P(Pipelines, ARetainedContextWorksFromAnotherLoopAndAfterTheClose) {
  EventLoop& other = add_group("other")[0];
  const Promise<Retained<OnRead::Context>> kept;
  const auto answer_elsewhere = [&other, &kept](OnRead::Context& context, ByteView data) {
    other.execute([later = context.retain(), text = std::string(data.text())] {
      later->write(text + " answered");
      later->fire_read(text + " passed on");
      later->close();
    });
    kept.try_success(context.retain());
  };
  const Pair pair = connected_pair(
      {.server = {.pipeline = [&](Pipeline& pipeline) { pipeline.emplace_front<OnRead>(answer_elsewhere); }}});
  pair.client.write("?");
  EXPECT_TRUE(receives(pair.client, "? answered"));
  EXPECT_TRUE(receives(pair.server, "? passed on"));
  ASSERT_TRUE(sees(pair.server, "removed"));
  EXPECT_EQ(error_of(await(kept.future())->write_and_flush("late")), Errc::channel_closed);
}

TEST_P(Pipelines, TimersEndWithTheirHandlerOrTheirChannel) {
  struct Timed : EventHandler {
    void on_user_event(Context& context, const std::any& event) override {
      *std::any_cast<Future<void>*>(event) = context.schedule([] { ADD_FAILURE() << "it was removed"; }, 1ms);
      context.pipeline().remove(*this);
    }
  };
  const Pair pair = connected_pair({.server = {.pipeline = with<Timed>()}});
  Future<void> orphan;
  on_loop(pair.server, [&] { pair.server.fire_user_event(&orphan); });
  let_loops_turn();
  EXPECT_THROW(await(orphan), Cancelled);

  await(pair.server.schedule([&] { EXPECT_TRUE(pair.server.loop().in_event_loop()); }, 1ms));
  const Future<void> dropped = pair.server.schedule([] {}, 1h);
  const Future<void> outlived = pair.server.schedule([] {}, 1h);
  EventLoop& loop = pair.server.loop();
  ASSERT_TRUE(run_until([&] { return loop.stats().timers == 2; }));
  EXPECT_TRUE(dropped.cancel());
  EXPECT_TRUE(run_until([&] { return loop.stats().timers == 1; }));
  pair.server.close();
  EXPECT_TRUE(settled(outlived).is_cancelled());
}

}  // namespace channel_tests::pipelines
