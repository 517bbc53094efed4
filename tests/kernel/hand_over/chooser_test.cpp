#include <set>
#include <thread>

#include "traffic.hpp"

namespace hand_over_tests {
namespace {

/// Notices if it is destroyed while a thread is inside it.
class Watchful final : public Chooser {
 public:
  static inline std::atomic<int> alive{0};
  static inline std::atomic<int> calls{0};

  Watchful() { ++alive; }
  ~Watchful() override {
    EXPECT_EQ(inside_, 0);
    --alive;
  }

  std::size_t choose(const Loops& /*loops*/, const Hint& /*hint*/) noexcept override {
    ++inside_;
    ++calls;
    std::this_thread::yield();
    --inside_;
    return 1;
  }

 private:
  std::atomic<int> inside_{0};
};

struct OutOfRange final : Chooser {
  std::size_t choose(const Loops& loops, const Hint& /*hint*/) noexcept override { return loops.size(); }
};

struct ChooserSwap : ChannelTest {};
LOOPYARD_ON_TRANSPORTS(ChooserSwap, default_transport);

TEST_P(ChooserSwap, DestroysTheOldOneOnlyWhenEveryCallerHasLeftIt) {
  engine().add_chooser<Watchful>("watchful");
  EventLoopGroup& loops = group();
  const auto keep_choosing = [&loops](const std::stop_token& stop) {
    while (!stop.stop_requested()) static_cast<void>(loops.next());
  };
  const std::jthread first(keep_choosing);
  const std::jthread second(keep_choosing);

  for (int round = 0; round < 10; ++round) {
    for (const char* plugin : {"round_robin", "least_busy"}) {
      await(loops.swap_chooser("watchful"));
      EXPECT_EQ(loops.next().index(), 1U);
      ASSERT_TRUE(run_until([before = Watchful::calls.load()] { return Watchful::calls > before; }));
      await(loops.swap_chooser(plugin));
      EXPECT_EQ(loops.chooser_name(), plugin);
      EXPECT_EQ(Watchful::alive, 0);
    }
  }
}

TEST_P(ChooserSwap, ThatFailsKeepsTheOldOneAndSaysWhy) {
  await(group().swap_chooser("round_robin"));
  EXPECT_THAT(settled(group().swap_chooser("round_robbin")).failure().message(), HasSubstr("did you mean"));
  EXPECT_THAT(settled(group().swap_chooser({"hash", R"({"sault": 1})"})).failure().message(), HasSubstr("option"));
  EXPECT_EQ(group().chooser_name(), "round_robin");
  EXPECT_NE(group().next().index(), group().next().index());
}

TEST_P(ChooserSwap, ToOneThatChoosesOutOfRangeIsReportedAndSurvived) {
  engine().add_chooser<OutOfRange>("wild");
  await(group().swap_chooser("wild"));
  std::set<std::size_t> used;
  for (int task = 0; task < 100; ++task)
    used.insert(await(group().submit([] { return EventLoop::current()->index(); })));
  EXPECT_THAT(used, ElementsAre(0, 1));
  EXPECT_EQ(log().count("chooser wild of group test chose loop 2 of 2"), 7U) << "at each power of two";
}

struct LeastConnections : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(LeastConnections);

TEST_P(LeastConnections, EvensOutABurstThatNoLoopHasSeenYet) {
  EventLoopGroup& workers = add_group("workers", {.threads = 4});
  const Server server = await(recording_server({.loops = &workers}, &group()).bind("127.0.0.1:0"));
  const Server lopsided = await(recording_server({.loops = &workers[0]}, &group()).bind("127.0.0.1:0"));
  for (int count = 0; count < 8; ++count) {
    static_cast<void>(connect(lopsided.local_address()));
    static_cast<void>(accepted());
  }
  await(workers.swap_chooser("least_connections"));

  server.pause_accepting();
  let_loops_turn();
  for (int count = 0; count < 32; ++count) static_cast<void>(connect(server.local_address()));

  // A simulation has no threads to hold, but its workers cannot run while the boss accepts a turn's worth.
  const auto holds = is_simulated() ? std::vector<Hold>() : common::hold_every_loop(workers);
  server.resume_accepting();
  EXPECT_TRUE(run_until(
      [&] { return std::ranges::all_of(workers, [](const EventLoop& loop) { return loop.stats().channels == 10; }); }));
  EXPECT_LE(newly_accepted(), is_simulated() ? 16U : 0U) << "the workers had seen the burst";
}

}  // namespace
}  // namespace hand_over_tests
