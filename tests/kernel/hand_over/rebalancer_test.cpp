#include <loopyard/rebalancer.hpp>
#include <loopyard/testing/manual_clock.hpp>

#include "traffic.hpp"

namespace hand_over_tests {
namespace {

/// Two loops on a clock that only their handlers and the test move, so a request costs exactly what it is told to.
struct Rebalancing : ChannelTest {
  static constexpr Duration window = RebalancerOptions().window;

  void SetUp() override {
    workers = &add_group("workers", {.threads = 2, .clock = clock});
    rebalancer.emplace(*workers);
  }

  /// A channel on the first loop that takes `percent` of each window.
  End add_load(int percent, bool movable) {
    const auto work = [clock = clock, percent](auto& context, ByteView data) {
      clock->advance(window * percent / 100);
      context.write(data);
    };
    return loads
        .emplace_back(connected_pair(
            {.server = {.options = {.movable = movable}, .pipeline = with<OnRead>(work), .loops = &(*workers)[0]}}))
        .server;
  }

  void pass_windows(int count, bool loaded = true) {
    for (; count > 0; --count) {
      const TimePoint end = clock->now() + window;
      for (const Pair& load : loaded ? loads : std::vector<Pair>()) {
        const std::size_t answers = load.client.seen->size();
        load.client.write("?");
        ASSERT_TRUE(run_until([&] { return load.client.seen->size() > answers; }));
        await_rest();
      }
      await(clock->advance(end - clock->now(), *workers));
      await_rest();
    }
  }

  /// A loop that is still in its turn would be charged for the time that passes next.
  void await_rest() {
    for (const EventLoop& loop : *workers) {
      ASSERT_TRUE(run_until([&] {
        const Duration before = loop.stats().busy_time;
        clock->advance(1ns);
        const LoopStats after = loop.stats();
        return after.busy_time == before && after.pending_tasks == 0;
      }));
    }
  }

  [[nodiscard]] bool moves_after_patience() {
    pass_windows(RebalancerOptions().patience + 3);
    return run_until([&] { return rebalancer->moves() != 0; });
  }

  std::shared_ptr<loopyard::testing::ManualClock> clock = std::make_shared<loopyard::testing::ManualClock>();
  EventLoopGroup* workers = nullptr;
  std::optional<Rebalancer> rebalancer;
  std::vector<Pair> loads;
};
LOOPYARD_ON_TRANSPORTS(Rebalancing, default_transport);

TEST_P(Rebalancing, MovesOnlyWhatIsMovableAndThenRests) {
  const End fixed = add_load(50, false);
  const End loose = add_load(40, false);
  pass_windows(10);
  EXPECT_EQ(rebalancer->moves(), 0U);

  loose.set_movable(true);
  ASSERT_TRUE(moves_after_patience());
  fixed.set_movable(true);
  pass_windows(20);
  EXPECT_EQ(rebalancer->moves(), 1U);
  EXPECT_EQ(fixed.loop().index(), 0U);
  EXPECT_EQ(loose.loop().index(), 1U);
}

TEST_P(Rebalancing, NeverPassesOneHeavyChannelToAndFro) {
  const End heavy = add_load(85, true);
  const End light = add_load(5, true);
  ASSERT_TRUE(moves_after_patience());
  pass_windows(20);
  EXPECT_EQ(rebalancer->moves(), 1U);
  EXPECT_EQ(heavy.loop().index(), 0U);
  EXPECT_EQ(light.loop().index(), 1U);
}

TEST_P(Rebalancing, SitsOutShortBursts) {
  add_load(45, true);
  add_load(45, true);
  for (int burst = 0; burst < 5; ++burst) {
    pass_windows(2);
    pass_windows(1, /*loaded=*/false);
  }
  EXPECT_EQ(rebalancer->moves(), 0U);
  EXPECT_TRUE(moves_after_patience());
}

TEST_P(Rebalancing, MovesACoupledPairOnlyIfBothAreMovable) {
  add_load(50, false);
  const End one = add_load(20, true);
  const End other = add_load(20, false);
  await(one.couple(other));
  pass_windows(10);
  EXPECT_EQ(rebalancer->moves(), 0U);

  other.set_movable(true);
  ASSERT_TRUE(moves_after_patience());
  EXPECT_EQ(one.loop().index(), 1U);
  EXPECT_EQ(other.loop().index(), 1U);
}

TEST_P(Rebalancing, RefusesOptionsOutOfRange) {
  for (const RebalancerOptions& options : {RebalancerOptions{.window = 0s}, {.busy = 1}, {.gap = 0}, {.patience = 0}}) {
    EXPECT_THROW(Rebalancer(*workers, options), std::invalid_argument);
  }
}

}  // namespace
}  // namespace hand_over_tests
