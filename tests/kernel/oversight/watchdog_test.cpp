#include <fstream>
#include <latch>

#include <loopyard/coroutine.hpp>

#include "../channel/channel_test.hpp"
#include "hold.hpp"

namespace watchdog_tests {

using namespace channel_tests;
using common::Hold;

class Watchdog : public ChannelTest {
 public:
  Watchdog() { engine_options().limits.max_blocked_time = 20ms; }

  /// Blocks the calling loop until the log has `wanted`.
  void block_until_reported(const std::string& wanted) {
    for (const auto deadline = std::chrono::steady_clock::now() + 10s;
         !log().contains(wanted) && std::chrono::steady_clock::now() < deadline;) {
      std::this_thread::yield();
    }
    EXPECT_THAT(log().text(), HasSubstr(wanted));
    ++blocks_;
  }

  /// For a callable that is posted on the line where this is called.
  auto blocker(int line = __builtin_LINE()) {
    return [this, line] { block_until_reported("in a task posted at " __FILE__ ":" + std::to_string(line)); };
  }

  [[nodiscard]] bool has_blocked(int times) {
    return run_until([&] { return blocks_ == times; }, 60s);
  }

 private:
  std::atomic<int> blocks_{0};
};
LOOPYARD_ON_SYSTEM_TRANSPORTS(Watchdog);

TEST_P(Watchdog, NamesThePlaceOfEveryKindOfTask) {
  EventLoop& loop = group()[0];
  const Channel channel = connected_pair().client;
  const auto await_then = [](auto block) -> Coroutine<> {
    co_await sleep_for(1ms);
    block();
  };

  loop.execute(blocker());
  loop.execute(blocker());  // the same type, from another place
  loop.execute(std::function<void()>(blocker()));
  loop.submit(blocker());
  loop.schedule(blocker(), 1ms);
  loop.execute_after_turn(blocker());
  loop.submit([] {}).add_listener(blocker());
  loop.submit([] {}).then(group()[1], blocker());
  spawn(loop, await_then, blocker());
  channel.executor().execute(blocker());
  channel.schedule(blocker(), 1ms);
  EXPECT_TRUE(has_blocked(11));
  EXPECT_THAT(log().text(), HasSubstr("test-1 has been blocked for "));
}

TEST_P(Watchdog, BlamesNoTaskForWhatRunsBetweenTasks) {
  const auto block = [this](void* /*nothing*/) { block_until_reported("in the engine's own code"); };
  group()[0].execute([slow_to_destroy = std::shared_ptr<void>(nullptr, block)] {});
  EXPECT_TRUE(has_blocked(1));
}

TEST_P(Watchdog, NamesASiteWhoseLineIsUnknown) {
  group()[0].execute(Task([this] { block_until_reported("posted at script.lua:1"); }, Site::here("script.lua", 0)));
  EXPECT_TRUE(has_blocked(1));
}

struct Lookup : Handler<ByteView> {
  Lookup(Watchdog* its_test, std::string its_report) : test(its_test), report(std::move(its_report)) {}
  void on_read(Context& context, ByteView data) override {
    context.write(data);
    test->block_until_reported("in handler watchdog_tests::Lookup" + report);
  }

  Watchdog* test;
  std::string report;
};

struct Compress : Encoder<ByteView> {
  explicit Compress(Watchdog* its_test) : test(its_test) {}
  void on_write(Context& /*context*/, ByteView /*data*/) override {
    test->block_until_reported("in handler watchdog_tests::Compress, on the channel");
  }

  Watchdog* test;
};

TEST_P(Watchdog, NamesTheChannelAndTheInnermostHandler) {
  const Pair pair = connected_pair();
  await(pair.server.edit_pipeline([&](Pipeline& pipeline) {
    pipeline.emplace_back<Compress>(this);
    pipeline.emplace_back<Lookup>(this, ", on the channel between " + pair.server.local_address().to_string() +
                                            " and its peer " + pair.client.local_address().to_string());
  }));
  pair.client.write("x");
  EXPECT_TRUE(has_blocked(2));
}

TEST_P(Watchdog, CountsALongTurnOnceAndShowsItWhileItLasts) {
  engine_options().limits.max_blocked_time = 0s;  // until the turn has begun, so that no earlier one is reported
  EventLoop& loop = add_group("stuck")[0];
  const Hold held(loop);
  engine().set_limits({.max_blocked_time = 20ms});
  EXPECT_TRUE(run_until([&] { return log().count("stuck-1 has been blocked") >= 3; }));
  EXPECT_EQ(loop.stats().stalls, 1U);
  EXPECT_GE(loop.stats().blocked_for, 80ms) << "the reports come at twice the length each time";
  held.release();
  EXPECT_TRUE(run_until([&] { return loop.stats().blocked_for == 0ms; }));
}

TEST_P(Watchdog, LeavesAGroupWithNoTransportToBlock) {
  EventLoop& pool = add_group("pool", {.threads = 1, .transport = no_transport})[0];
  const Hold held(pool);
  group()[0].execute(blocker());
  EXPECT_TRUE(has_blocked(1));
  EXPECT_EQ(pool.stats().blocked_for, 0ms);
  EXPECT_FALSE(log().contains("pool-1 has been blocked"));
}

TEST_P(Watchdog, CanBeTurnedOnWhileALoopIsBlocked) {
  engine_options().limits.max_blocked_time = 0s;
  group()[0].execute(blocker());
  await(group()[1].schedule([] {}, 30ms));
  EXPECT_FALSE(log().contains("blocked"));
  engine().set_limits({.max_blocked_time = 1ms});
  EXPECT_TRUE(has_blocked(1));
  EXPECT_THROW(engine().set_limits({.max_blocked_time = -1ms}), std::invalid_argument);
  EXPECT_EQ(engine().limits().max_blocked_time, 1ms);
}

/// An engine with one loop, whose log sink destroys it.
struct FatalSink : ::testing::Test {
  /// `before` runs in the sink, at the first line.
  EventLoop& start(const std::function<void()>& before) {
    const auto sink = [this, before](LogLevel /*level*/, std::string_view /*line*/) {
      const Promise<void> done = destroyed;  // this closure goes with the engine
      before();
      engine.reset();
      done.try_success();
    };
    engine = std::make_unique<Engine>(EngineOptions{.log_sink = sink, .limits = {.max_blocked_time = 0s}});
    return engine->add_group("doomed", {.threads = 1})[0];
  }

  std::unique_ptr<Engine> engine;
  const Promise<void> destroyed;
};

TEST_F(FatalSink, MayDestroyTheEngineWhenTheWatchdogReports) {
  std::latch released(1);
  std::latch posted(1);
  EventLoop& loop = start([&] { released.count_down(); });
  loop.execute([&, &doomed = *engine] {
    posted.wait();
    doomed.set_limits({.max_blocked_time = 1ms});
    released.wait();
  });
  posted.count_down();
  EXPECT_TRUE(destroyed.future().wait_for(20s));
}

TEST_F(FatalSink, MayDestroyTheEngineOnItsLoopWhileTheWatchdogWaitsToReport) {
  EventLoop& loop = start([this] {
    engine->set_limits({.max_blocked_time = 1ms});
    while (EventLoop::current()->stats().stalls == 0) std::this_thread::yield();
  });
  const Future<void> ended = loop.termination_future();
  std::latch posted(1);
  loop.execute([&] {
    posted.wait();
    engine->log().write(LogLevel::error, "fatal");
  });
  posted.count_down();
  ASSERT_TRUE(destroyed.future().wait_for(20s));
  EXPECT_TRUE(ended.wait_for(20s));
}

#ifdef __linux__
/// How often each thread of that name has gone to sleep.
std::vector<long> sleeps_of(const std::string& thread_name) {
  std::vector<long> counts;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string word;
    if (!(status >> word >> word) || word != thread_name) continue;
    while (status >> word && word != "voluntary_ctxt_switches:") {
    }
    status >> counts.emplace_back();
  }
  return counts;
}

TEST_P(Watchdog, SleepsWithAnIdleEngineAndEndsWithIt) {
  EventLoop& loop = group()[0];
  Engine other;  // keeps the time, so that the first stays idle
  EventLoop& timer = other.add_group("timer", {.threads = 1, .transport = no_transport})[0];
  ASSERT_TRUE(run_until([] { return sleeps_of("watchdog").size() == 1; }));
  EXPECT_TRUE(run_until([&] {
    const std::vector<long> before = sleeps_of("watchdog");
    timer.schedule([] {}, 200ms).get();
    return sleeps_of("watchdog") == before;
  })) << "it never slept through ten of its periods";

  loop.execute(blocker());
  EXPECT_TRUE(has_blocked(1));
  stop_engine();
  EXPECT_TRUE(run_until([] { return sleeps_of("watchdog").empty(); }));
}
#endif

}  // namespace watchdog_tests
