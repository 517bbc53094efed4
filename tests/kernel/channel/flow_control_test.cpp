#include <thread>

#include <loopyard/testing/manual_clock.hpp>

#include "channel_test.hpp"

namespace channel_tests::flow_control {

struct FlowControl : ChannelTest {
  /// Waits until `figure` has stopped changing, and returns it.
  std::size_t once_steady(const std::function<std::size_t()>& figure) {
    for (std::size_t last = figure();;) {
      let_loops_turn();
      if (std::exchange(last, figure()) == figure()) return last;
    }
  }
};
LOOPYARD_ON_EVERY_TRANSPORT(FlowControl);

TEST_P(FlowControl, WithoutAutoReadEachCallAllowsOneRead) {
  const Pair pair = connected_pair({.server = not_reading});
  for (const std::string so_far : {"a", "ab"}) {
    await(pair.client.write_and_flush(so_far.substr(so_far.size() - 1)));
    let_loops_turn();
    EXPECT_EQ(pair.server.seen->size(), so_far.size() - 1);
    pair.server.read();
    ASSERT_TRUE(receives(pair.server, so_far));
  }
  EXPECT_TRUE(sees(pair.server, "read_complete", 2));
}

TEST_P(FlowControl, AHandlerThatAsksForEachReadGetsEveryByte) {
  const auto ask_again = [](OnRead::Context& context, ByteView) { context.read(); };
  const Pair pair = connected_pair({.server = {{.auto_read = false}, with<OnRead>(ask_again)}});
  const std::string sent = numbered_bytes(megabyte);
  pair.client.write(sent);
  pair.client.close();
  pair.server.read();
  EXPECT_TRUE(receives(pair.server, sent));
  EXPECT_TRUE(sees(pair.server, "inactive"));
}

TEST_P(FlowControl, APauseEndsTheBurstAndLosesNothing) {
  const auto pause = [](OnRead::Context& context, ByteView) {
    EXPECT_TRUE(context.is_reading()) << "a read came during a pause";
    context.pause_reading();
    context.schedule([&context] { context.resume_reading(); }, 50us);
  };
  const Pair pair = connected_pair({.server = {.pipeline = with<OnRead>(pause)}});
  const std::string sent = numbered_bytes(4 * megabyte);
  pair.client.write(sent);
  pair.client.close();
  EXPECT_TRUE(receives(pair.server, sent));
  EXPECT_GT(pair.server.seen->reads(), 1U);
  EXPECT_TRUE(sees(pair.server, "inactive"));
}

/// Gives one byte at a time, and only while the channel is reading.
struct ByteByByte : Decoder<ByteView, ByteView> {
  void on_read(Context& context, ByteView data) override {
    held += data.text();
    on_read_resumed(context);
  }
  void on_read_resumed(Context& context) override {
    for (; context.is_reading() && !held.empty(); held.erase(0, 1)) context.fire_read(ByteView(held).first(1));
  }
  std::string held;
};

TEST_P(FlowControl, APauseHoldsAtOnceThoughAnEarlierCallIsPending) {
  std::atomic<bool> went_on{true};
  const auto pause = [&](OnRead::Context& context, ByteView /*data*/) {
    context.channel().executor().execute([] {});  // as another thread's write would be
    context.resume_reading();
    context.pause_reading();
    went_on = context.is_reading();
  };
  const Pair pair = connected_pair({.server = {.pipeline = with<OnRead>(pause)}});
  pair.client.write("first");
  ASSERT_TRUE(sees(pair.server, "read_complete"));
  EXPECT_FALSE(went_on);
  let_loops_turn();
  await(pair.client.write_and_flush("second"));
  let_loops_turn();
  EXPECT_EQ(pair.server.seen->received(), "first") << "the earlier resumption had the last word";
  stop_engine();
}

TEST_P(FlowControl, ADecoderStopsAtAPauseOrACloseAndResumesWithoutNewTraffic) {
  const auto obey = [](OnRead::Context& context, ByteView order) {
    if (order == "P") context.pause_reading();
    if (order == "C") context.close();
  };
  const Pair pair = connected_pair({.server = {.pipeline = [&](Pipeline& pipeline) {
                                      pipeline.emplace_front<ByteByByte>();
                                      pipeline.emplace_back<OnRead>(obey);
                                    }}});
  pair.client.write("aPbCc");
  pair.client.shutdown_output();
  ASSERT_TRUE(receives(pair.server, "aP"));
  let_loops_turn();
  EXPECT_EQ(pair.server.seen->received(), "aP");
  EXPECT_TRUE(pair.server.is_active()) << "the end of input overtook what the decoder holds";

  pair.server.resume_reading();
  ASSERT_TRUE(sees(pair.server, "removed"));
  EXPECT_EQ(pair.server.seen->received(), "aPbC");
}

TEST_P(FlowControl, APausedChannelThatIsResetDoesNotSpinItsLoop) {
  const Pair pair = connected_pair({.server = {.loops = &group()[0]}, .client = {.loops = &group()[1]}});
  on_loop(pair.server, [&] { pair.server.pause_reading(); });
  let_loops_turn();
  await(pair.client.abort());
  const std::uint64_t before = group()[0].stats().turns;
  await(group()[1].schedule([] {}, 20ms));
  EXPECT_LT(group()[0].stats().turns - before, 10U);

  pair.server.resume_reading();
  await(pair.server.close_future());
  EXPECT_EQ(pair.server.close_reason(), std::errc::connection_reset);
}

TEST_P(FlowControl, WritabilityChangesOnceAtEachWaterMark) {
  const ChannelOptions marks{.low_water_mark = 1000, .high_water_mark = 5000};
  const Pair pair = connected_pair({.server = not_reading, .client = {marks}, .socket_buffer_bytes = small_buffers});
  std::size_t written = 0;
  const auto fill = [&] {
    return on_loop(pair.client, [&] {
      for (; pair.client.is_writable(); written += 100) pair.client.write(numbered_bytes(100, written));
      return pair.client.queued_bytes();
    });
  };
  const std::size_t queued = fill();
  EXPECT_GT(queued, 5000U);
  EXPECT_LE(queued, 5100U);
  // More than any window that may yet open. From another thread it could undo a change before the recorder notes it.
  on_loop(pair.client, [&] { pair.client.write(numbered_bytes(megabyte, written)); });
  written += megabyte;
  ASSERT_TRUE(sees(pair.client, "unwritable"));
  let_loops_turn();
  EXPECT_FALSE(pair.client.is_writable());
  const std::size_t changes = pair.client.seen->count("unwritable");

  pair.server.resume_reading();
  EXPECT_TRUE(receives(pair.server, numbered_bytes(written)));
  ASSERT_TRUE(sees(pair.client, "writable", changes));
  EXPECT_TRUE(pair.client.is_writable());
  EXPECT_EQ(pair.client.seen->count("unwritable"), changes);
  EXPECT_EQ(pair.client.seen->count("writable"), changes);
}

TEST_P(FlowControl, WritesFromAnotherThreadCountAtOnceAndOnlyOnce) {
  const Pair pair = connected_pair({.server = not_reading, .socket_buffer_bytes = small_buffers});
  on_loop(pair.client, [&] {
    std::thread([&] {
      for (int count = 0; count < 64; ++count) pair.client.write(std::string(megabyte / 64, 'x'));
      EXPECT_FALSE(pair.client.is_writable());
      EXPECT_GE(pair.client.queued_bytes(), megabyte);
    }).join();
  });
  let_loops_turn();
  EXPECT_EQ(pair.client.seen->count("writable"), 0U);
  pair.server.resume_reading();
  ASSERT_TRUE(sees(pair.client, "writable"));
  EXPECT_THAT(pair.client.seen->events(), ElementsAre("added", "registered", "active", "unwritable", "writable"));
}

TEST_P(FlowControl, AProducerThatFollowsWritabilityIsAlwaysWoken) {
  struct Producer : Handler<ByteView> {
    void on_active(Context& context) override { on_writability_changed(context); }
    void on_writability_changed(Context& context) override {
      for (; context.is_writable() && written < 2 * megabyte; written += 4096) {
        context.write(numbered_bytes(4096, written));
        EXPECT_LE(context.channel().queued_bytes(), ChannelOptions().high_water_mark + 4096);
      }
    }
    std::size_t written = 0;
  };
  const Pair pair = connected_pair(
      {.server = {.pipeline = with<Producer>()}, .client = not_reading, .socket_buffer_bytes = small_buffers});
  ASSERT_TRUE(sees(pair.server, "unwritable"));
  pair.client.resume_reading();
  EXPECT_TRUE(receives(pair.client, numbered_bytes(2 * megabyte)));
}

TEST_P(FlowControl, AServerStopsReadingFromAPeerThatDoesNotRead) {
  const Pair pair = connected_pair(
      {.server = {.pipeline = with<Echo>()}, .client = not_reading, .socket_buffer_bytes = small_buffers});
  const std::string sent = numbered_bytes(4 * megabyte);
  pair.client.write(sent);
  ASSERT_TRUE(sees(pair.server, "unwritable"));
  EXPECT_LT(once_steady([&] { return pair.server.seen->size(); }), megabyte);
  EXPECT_LT(pair.server.queued_bytes(), megabyte / 2);

  pair.client.resume_reading();
  EXPECT_TRUE(receives(pair.client, sent)) << "a client that is backed up must go on reading";
}

TEST_P(FlowControl, AServerCanReadOnForClientsThatSendEverythingFirst) {
  const Pair pair = connected_pair({.server = {{.pause_when_backed_up = false}, with<Echo>()},
                                    .client = not_reading,
                                    .socket_buffer_bytes = small_buffers});
  const std::string sent = numbered_bytes(megabyte);
  await(pair.client.write_and_flush(sent));
  EXPECT_TRUE(receives(pair.server, sent));
  EXPECT_GT(pair.server.queued_bytes(), megabyte / 2);
}

/// Passes bytes and the end of input to another channel.
struct Relay : Handler<ByteView> {
  explicit Relay(Channel other) : to(std::move(other)) {}
  void on_read(Context& /*context*/, ByteView data) override { to.write(data); }
  void on_input_shutdown(Context& /*context*/) override { to.shutdown_output(); }
  Channel to;
};

TEST_P(FlowControl, ACoupledProxyHoldsLittleAndPassesOnEachDirectionsEndSeparately) {
  const EndSetup inner{{.allow_half_closure = true}, {}, &group()[0]};
  const Pair front = connected_pair({inner, {{.allow_half_closure = true}}, small_buffers});
  const Pair back = connected_pair({{{.auto_read = false, .allow_half_closure = true}}, inner, small_buffers});
  await(front.server.edit_pipeline(with<Relay>(Channel(back.client))));
  await(back.client.edit_pipeline(with<Relay>(Channel(front.server))));
  await(front.server.couple(back.client));

  const std::string sent = numbered_bytes(4 * megabyte);
  front.client.write(sent);
  front.client.shutdown_output();
  ASSERT_TRUE(sees(back.client, "unwritable"));
  EXPECT_LT(once_steady([&] { return front.server.seen->size(); }), megabyte);
  back.server.write("early ");
  EXPECT_TRUE(receives(front.client, "early ")) << "the other direction is not held up";

  back.server.resume_reading();
  ASSERT_TRUE(sees(back.server, "input_shutdown"));
  EXPECT_TRUE(receives(back.server, sent));
  back.server.write("late");
  back.server.shutdown_output();
  ASSERT_TRUE(sees(front.client, "input_shutdown"));
  EXPECT_TRUE(receives(front.client, "early late"));
}

TEST_P(FlowControl, CouplingNeedsTwoFreeChannelsOnOneLoopAndEndsWithEither) {
  const Pair front = connected_pair({{.loops = &group()[0]}, {.loops = &group()[1]}});
  const Pair back = connected_pair({{{.auto_read = false}, {}, &group()[0]}, {.loops = &group()[0]}, small_buffers});
  EXPECT_THROW(await(front.server.couple(front.server)), Error);
  EXPECT_THROW(await(front.server.couple(front.client)), Error);
  back.client.write(std::string(megabyte, 'x'));
  await(front.server.couple(back.client));
  EXPECT_THROW(await(back.server.couple(back.client)), Error);

  await(front.client.write_and_flush("held"));
  let_loops_turn();
  EXPECT_EQ(front.server.seen->size(), 0U);
  back.client.abort();
  EXPECT_TRUE(receives(front.server, "held"));
}

TEST_P(FlowControl, OneLargeWritePassesTheCapButTheNextAborts) {
  const Pair pair = connected_pair({not_reading, {{.max_queued_bytes = 100'000}}, small_buffers});
  const Future<void> large = pair.client.write_and_flush(std::string(megabyte, 'x'));
  let_loops_turn();
  ASSERT_TRUE(pair.client.is_active());

  EXPECT_EQ(error_of(on_loop(pair.client, [&] { return pair.client.write_and_flush("x"); })), Errc::channel_closed);
  EXPECT_EQ(error_of(large), Errc::too_much_queued);
  ASSERT_TRUE(sees(pair.client, "removed"));
  EXPECT_EQ(pair.client.close_reason(), Errc::too_much_queued);
  ASSERT_EQ(pair.client.seen->errors().size(), 1U);
  EXPECT_EQ(pair.client.seen->errors()[0].code, Errc::too_much_queued);
}

TEST_P(FlowControl, AWriteAfterACloseIsOnlyRefusedHoweverMuchIsQueued) {
  const Pair pair = connected_pair({not_reading, {{.max_queued_bytes = 100'000}}, small_buffers});
  const std::string sent = numbered_bytes(megabyte);
  pair.client.write(sent);
  on_loop(pair.client, [&] { pair.client.close(); });
  EXPECT_EQ(error_of(pair.client.write_and_flush("late")), Errc::channel_closed);
  pair.server.resume_reading();
  EXPECT_TRUE(receives(pair.server, sent));
}

TEST_P(FlowControl, TinyWritesThatOutrunTheLoopMeetTheCap) {
  const Pair pair = connected_pair({.client = {{.max_queued_bytes = 100'000}}});
  on_loop(pair.client, [&] {
    std::thread([&] {
      for (int count = 0; count < 20'000; ++count) pair.client.write("x");
      EXPECT_LT(pair.client.queued_bytes(), 101'000U);
    }).join();
  });
  await(pair.client.close_future());
  EXPECT_EQ(pair.client.close_reason(), Errc::too_much_queued);
}

TEST_P(FlowControl, OutputThatMakesNoProgressIsAbortedEvenWhileClosing) {
  for (const bool closes : {false, true}) {
    const Pair pair = connected_pair({not_reading, {{.stall_timeout = 20ms}}, small_buffers});
    const Future<void> stuck = pair.client.write_and_flush(std::string(megabyte, 'x'));
    if (closes) pair.client.close();
    EXPECT_EQ(error_of(stuck), Errc::write_stalled);
    EXPECT_EQ(pair.client.close_reason(), Errc::write_stalled);
  }
}

TEST_P(FlowControl, ASlowPeerThatMakesProgressIsNotAborted) {
  constexpr auto limit = 400ms;
  // Time passes only between reads, so a busy machine cannot turn slow progress into none.
  const auto clock = is_simulated() ? nullptr : std::make_shared<loopyard::testing::ManualClock>();
  EventLoop& loop = add_group("timed", {.clock = clock})[0];
  const Pair pair =
      connected_pair({{{.auto_read = false}, {}, &loop}, {{.stall_timeout = limit}, {}, &loop}, small_buffers});
  const Record& seen = *pair.server.seen;
  const std::string sent = numbered_bytes(4 * megabyte);
  const Future<void> written = pair.client.write_and_flush(sent);
  for (Duration passed{}; passed < limit * 3 / 2; passed += limit / 4) {
    // More than the sockets hold, so the sender has moved too.
    for (const std::size_t goal = seen.size() + megabyte / 4; seen.size() < goal;) {
      const std::size_t reads = seen.reads();
      pair.server.read();
      ASSERT_TRUE(run_until([&] { return seen.reads() > reads; })) << written.failure().message();
    }
    await(clock ? clock->advance(limit / 4, loop) : Future<void>(loop.schedule([] {}, limit / 4)));
  }
  ASSERT_FALSE(written.is_done()) << written.failure().message();

  pair.server.resume_reading();
  EXPECT_TRUE(receives(pair.server, sent));
}

TEST(ChannelOptionsCheck, NamesTheValueThatNoChannelCanHave) {
  const auto refusal = [](const ChannelOptions& options) { return [options] { check(options); }; };
  using ::testing::ThrowsMessage;
  using Bad = std::invalid_argument;
  EXPECT_THAT(refusal({.low_water_mark = 2, .high_water_mark = 1}), ThrowsMessage<Bad>(HasSubstr("low_water_mark")));
  EXPECT_THAT(refusal({.max_queued_bytes = 1}), ThrowsMessage<Bad>(HasSubstr("max_queued_bytes")));
  EXPECT_THAT(refusal({.stall_timeout = -1s}), ThrowsMessage<Bad>(HasSubstr("stall_timeout")));
  EXPECT_THAT(refusal({.close_grace = -1s}), ThrowsMessage<Bad>(HasSubstr("close_grace")));
}

}  // namespace channel_tests::flow_control
