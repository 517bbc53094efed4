#include <loopyard/delimited.hpp>
#include <loopyard/reply_sequencer.hpp>

#include "peer.hpp"

namespace framing_test {

using Reply = Answer<ByteView>;

/// Gives each line to a function.
struct Answerer final : Handler<Ticketed<ByteView>, Reply> {
  using Action = std::function<void(Context&, Ticket, ByteView)>;

  static void install(Pipeline& pipeline, const ReplyLimits& limits, const Action& action) {
    pipeline.emplace_back<LineDecoder>();
    pipeline.emplace_back<ReplySequencer<>>(limits);
    pipeline.emplace_back<Answerer>(action);
  }

  explicit Answerer(Action its_action) : action(std::move(its_action)) {}
  void on_read(Context& context, Ticketed<ByteView> line) override { action(context, line.ticket, line.message); }

  Action action;
};

/// The test answers, by writing on the server's channel.
struct Sequencer : Simulated {
  void start(const std::string& requests, const ReplyLimits& limits = {}, const ChannelOptions& options = {}) {
    const auto note = [this](Answerer::Context& context, Ticket /*ticket*/, ByteView /*line*/) {
      server = context.channel();
      ++asked;
    };
    client = &connect(listen([=](Pipeline& pipeline) { Answerer::install(pipeline, limits, note); }, options));
    client->channel().write(requests);
    run_for(1ms);
  }

  Future<void> answer(std::uint64_t number, ByteView text, bool is_last = true) {
    const Future<void> written = server.write_and_flush(Reply{Ticket{number}, text, is_last});
    run_for(1ms);
    return written;
  }

  Peer* client = nullptr;
  Channel server;
  int asked = 0;
};

TEST_F(Sequencer, HoldsEarlyRepliesAndTheirPromisesAndCountsThemAsQueued) {
  start("\n\n\n\n");
  const Future<void> last = answer(3, "D");
  answer(1, std::string(1000, 'b'), false);
  server.write(Reply{Ticket{2}});
  EXPECT_GE(server.queued_bytes(), 1001U);
  EXPECT_TRUE(answer(0, "A").is_success());
  EXPECT_EQ(client->heard(), "A" + std::string(1000, 'b'));
  EXPECT_FALSE(last.is_done());
  answer(1, "B");
  EXPECT_EQ(client->heard(), "A" + std::string(1000, 'b') + "BD");
  EXPECT_TRUE(last.is_success());
  EXPECT_EQ(server.queued_bytes(), 0U);
}

TEST_F(Sequencer, SendsWhatItOwesBeforeADecoderThatThrowsCloses) {
  struct Picky final : ByteDecoder<ByteView> {
    std::size_t decode(Context& context, ByteView input) override {
      if (input.first(1) == "!") throw CorruptedFrame("bad");
      emit(context, input.first(1));
      return 1;
    }
  };
  start("\n");
  server.edit_pipeline([](Pipeline& pipeline) { pipeline.emplace_front<Picky>(); }).get();
  client->channel().write("\n!\n");
  run_for(1s);
  EXPECT_EQ(asked, 2);
  answer(1, "B");
  answer(0, "A");
  run_for(1s);
  EXPECT_EQ(client->heard(), "AB");
  EXPECT_FALSE(server.is_open());
}

TEST_F(Sequencer, RefusesAReplyThatIsNotOwed) {
  start("\n\n\n");
  answer(0, "A");
  answer(2, "C");
  for (const unsigned ticket : {0U, 2U, 3U}) {
    EXPECT_THAT(answer(ticket, "again").failure().message(), HasSubstr("no reply is owed"));
  }
  answer(1, "B");
  EXPECT_EQ(client->heard(), "ABC");
}

TEST_F(Sequencer, PausesAtItsLimitWithoutFightingTheUsersPause) {
  start("\n\n\n\n\n", {.max_pending = 2});
  server.resume_reading();
  answer(1, "B");
  EXPECT_EQ(asked, 2);
  server.pause_reading();
  answer(0, "A");
  EXPECT_EQ(asked, 2);
  server.resume_reading();
  run_for(1ms);
  EXPECT_EQ(asked, 4);
}

TEST_F(Sequencer, HeldBytesPauseReadingAtTheMarkAndAbortAtTheCap) {
  start("\n\n\n", {}, {.max_queued_bytes = 150'000});
  const std::string large(100'000, 'x');
  answer(1, large);
  client->channel().write("\n");
  run_for(1ms);
  EXPECT_EQ(asked, 3);
  EXPECT_TRUE(server.is_writable()) << "the reply that they wait for could never be streamed";
  answer(0, "A");
  EXPECT_EQ(asked, 4);

  const Future<void> held = answer(3, large, false);
  answer(3, large, false);
  answer(3, large, false);
  EXPECT_EQ(server.close_reason(), Errc::too_much_queued);
  EXPECT_EQ(held.failure().code(), Errc::channel_closed);
}

TEST_F(Sequencer, AStreamedReplyThatIsEarlyWaitsAndIsToldWhenToGoOn) {
  struct Streamer final : Handler<Ticketed<ByteView>, Reply> {
    void on_added(Context& context) override { on_writability_changed(context); }
    void on_writability_changed(Context& context) override {
      auto* const sequencer = context.pipeline().find<ReplySequencer<>>();
      for (; sent < 100 && sequencer->is_writable(Ticket{1}); ++sent) {
        context.write({Ticket{1}, numbered_bytes(10'000, sent * 10'000), sent == 99});
      }
    }
    std::size_t sent = 0;
  };
  start("\n\n");
  server.edit_pipeline([](Pipeline& pipeline) { pipeline.emplace_back<Streamer>(); }).get();
  EXPECT_THAT(server.queued_bytes(), ::testing::AllOf(::testing::Gt(60'000U), ::testing::Lt(80'000U)));
  answer(0, "A");
  EXPECT_TRUE(hears(*client, "A" + numbered_bytes(1'000'000)));
}

TEST_F(Sequencer, ACloseWaitsForRepliesThatAreOwedAndTakesNoMoreRequests) {
  start("\n\n");
  server.close();
  run_for(1ms);
  client->channel().write("\n");
  answer(1, "B");
  EXPECT_FALSE(client->saw_fin);
  EXPECT_TRUE(answer(0, "A").is_success());
  EXPECT_EQ(client->heard(), "AB");
  EXPECT_TRUE(client->saw_fin);
  EXPECT_EQ(asked, 2);
}

TEST_F(Sequencer, AHalfCloseWaitsToo) {
  start("\n");
  server.shutdown_output();
  answer(0, "A", false);
  EXPECT_FALSE(client->saw_fin);
  answer(0, "B");
  EXPECT_EQ(client->heard(), "AB");
  EXPECT_TRUE(client->saw_fin);
  EXPECT_TRUE(server.is_active());
}

TEST_F(Sequencer, ACloseGivesUpOnlyOnAReplyThatMakesNoProgress) {
  start("\n", {.close_timeout = 10s});
  client->channel().shutdown_output();
  for (int i = 0; i < 5; ++i) {
    run_for(8s);
    EXPECT_TRUE(answer(0, "x", false).is_success());
  }
  run_for(21s);
  EXPECT_FALSE(server.is_open());
  EXPECT_TRUE(log().contains("close_timeout"));
  EXPECT_TRUE(client->was_reset) << "the reply is not whole";
}

TEST_F(Sequencer, ACloseThatGivesUpBetweenRepliesIsOrderly) {
  start("\n\n", {.close_timeout = 10s});
  client->channel().shutdown_output();
  answer(0, "A");
  run_for(21s);
  EXPECT_FALSE(server.is_open());
  EXPECT_EQ(client->heard(), "A");
  EXPECT_TRUE(client->saw_fin);
}

struct Pipelining : OnTransport {
  std::mutex mutex;
  std::vector<std::function<void()>> waiting;
};
LOOPYARD_ON_EVERY_TRANSPORT(Pipelining);

TEST_P(Pipelining, RepliesFromAnotherThreadKeepTheirOrderThroughAHalfCloseAndSwaps) {
  const auto action = [this](Answerer::Context& context, Ticket ticket, ByteView line) {
    if (static_cast<std::uint64_t>(ticket) % 3 == 0) return context.write({ticket, line});
    const std::lock_guard lock(mutex);
    waiting.emplace_back([later = context.retain(), ticket, text = line.to_owned()] { later->write({ticket, text}); });
  };
  Peer& client = connect(listen([=](Pipeline& pipeline) { Answerer::install(pipeline, {.max_pending = 50}, action); }));
  const std::string replies = numbered_bytes(8 * 2000);
  std::string requests;
  for (std::size_t at = 0; at < replies.size(); at += 8) requests += replies.substr(at, 8) + "\n";
  client.channel().write(requests);
  client.channel().shutdown_output();

  std::size_t most_waiting = 0;
  keep_swapping();
  EXPECT_TRUE(run_until([&] {
    const std::lock_guard lock(mutex);
    most_waiting = std::max(most_waiting, waiting.size());
    for (; !waiting.empty(); waiting.pop_back()) waiting.back()();  // newest first
    return client.saw_fin.load();
  }));
  stop_swapping();
  EXPECT_EQ(client.heard(), replies);
  EXPECT_GT(most_waiting, 1U);
  EXPECT_LE(most_waiting, 50U);
}

}  // namespace framing_test
