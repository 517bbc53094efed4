#include <atomic>
#include <cstdlib>
#include <iostream>

#include <gmock/gmock.h>

#include <loopyard/bootstrap.hpp>
#include <loopyard/testing.hpp>

namespace loopyard::fixtures_test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using testing::numbered_bytes;

struct Echo : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

struct CountNumbered : Handler<ByteView> {
  explicit CountNumbered(std::atomic<std::size_t>& its_count) : count(its_count) {}
  void on_read(Context& /*context*/, ByteView data) override {
    EXPECT_TRUE(data.text() == numbered_bytes(data.size(), count)) << "at byte " << count;
    count += data.size();
  }

  std::atomic<std::size_t>& count;
};

struct Fixture : testing::TransportTest {
  Channel connect_to_echo() {
    const auto echo = [](Pipeline& p) { p.emplace_back<Echo>(); };
    const auto count = [this](Pipeline& p) { p.emplace_back<CountNumbered>(received); };
    const Server server = ServerBootstrap(group()).child_pipeline(echo).bind("127.0.0.1:0").get();
    return Bootstrap(group()).pipeline(count).connect(server.local_address()).get();
  }

  bool echoes(const Channel& channel, std::size_t size) {
    const std::size_t before = received;
    channel.write(numbered_bytes(size, before));
    return run_until([&] { return received == before + size; });
  }

  std::atomic<std::size_t> received{0};
};
LOOPYARD_ON_EVERY_TRANSPORT(Fixture);

TEST_P(Fixture, RunsOnItsTransportAndSwapsThroughEveryOther) {
  const Channel channel = connect_to_echo();
  EXPECT_EQ(group().transport_name(), GetParam());
  EXPECT_EQ(is_simulated(), !group().capabilities().system_sockets);
  const auto others = is_simulated() ? std::vector{GetParam()} : testing::usable_system_transports();
  std::vector<std::string> visited;
  while (visited.size() < others.size()) {
    swap_transport();
    visited.push_back(group().transport_name());
    ASSERT_TRUE(echoes(channel, 1000));
  }
  EXPECT_THAT(visited, ::testing::UnorderedElementsAreArray(others));
  EXPECT_EQ(group()[0].stats().hand_overs, others.size());
}

TEST_P(Fixture, KeepsSwappingUnderTrafficUntilTheTestEnds) {
  const Channel channel = connect_to_echo();
  keep_swapping();
  for (std::size_t round = 1; round <= 8; ++round) {
    ASSERT_TRUE(echoes(channel, 300'000));
    ASSERT_TRUE(run_until([&] { return swaps() >= round; }));
  }
  EXPECT_GE(group()[1].stats().hand_overs, 8U);
}

TEST_P(Fixture, RunsUntilAConditionOrItsDeadlineAndKeepsTheLog) {
  group().schedule([this] { group().execute([] { throw std::runtime_error("on purpose"); }); }, 2ms);
  EXPECT_TRUE(run_until([&] { return log().contains("on purpose"); }));
  EXPECT_THAT(log().text(LogLevel::warning), HasSubstr("on purpose"));
  EXPECT_EQ(log().text(LogLevel::error), "");

  const TimePoint start = group().now();
  EXPECT_FALSE(run_until([] { return false; }, 5ms));
  EXPECT_GE(group().now() - start, 5ms);
}

TEST(Transports, IncludeAKqueueOnEverySystem) { EXPECT_EQ(testing::why_unusable("kqueue"), ""); }

TEST(NumberedBytes, ContinueFromAnyOffset) {
  EXPECT_EQ(numbered_bytes(20), "0000000 0000001 0000");
  EXPECT_EQ(numbered_bytes(9, 8 * 0xabc + 3), "0abc 0000");
}

TEST(ManualClock, WakesLoopsThatSleepTowardsALaterTimer) {
  const auto clock = std::make_shared<testing::ManualClock>();
  Engine engine;
  EventLoopGroup& group = engine.add_group("timers", {.threads = 2, .clock = clock});
  const std::array timers{group[0].schedule([] {}, 1h), group[1].schedule([] {}, 1h)};
  ASSERT_TRUE(clock->advance(1h - 1ns, group).wait_for(10s));
  EXPECT_FALSE(timers[0].is_done() || timers[1].is_done());
  ASSERT_TRUE(clock->advance(1ns, group).wait_for(10s));
  EXPECT_TRUE(timers[0].is_success() && timers[1].is_success());
}

TEST(ManualClock, LetsAQuietPeriodEnd) {
  const auto clock = std::make_shared<testing::ManualClock>();
  Engine engine;
  EventLoopGroup& group = engine.add_group("timers", {.threads = 1, .clock = clock});
  const Future<void> ended = group.shutdown_gracefully(1min, 1h);
  ASSERT_TRUE(clock->advance(59s, group).wait_for(10s));
  EXPECT_FALSE(ended.is_done());
  clock->advance(1s, group);
  EXPECT_TRUE(ended.wait_for(10s));
  EXPECT_TRUE(clock->advance(1s, group).wait_for(10s));
}

/// A simulation that a test makes by hand, in a child process, since it sets the environment and fails.
struct Replay : testing::SimulationTest {
  void TestBody() override {}

  [[noreturn]] static void fail_with_seed(const char* seed) {
    ::setenv("LOOPYARD_SEED", seed, 1);
    std::cout.rdbuf(std::cerr.rdbuf());
    try {
      Replay replay;
      std::cerr << "running with " << replay.network().seed() << '\n';
      ADD_FAILURE();
    } catch (const Error& error) {
      std::cerr << error.what();
    }
    std::_Exit(0);
  }
};

TEST(SimulationDeathTest, PrintsItsSeedOnFailureAndTakesItBack) {
  EXPECT_EXIT(Replay::fail_with_seed("12345"), ::testing::ExitedWithCode(0), "running with 12345.*LOOPYARD_SEED=12345");
  EXPECT_EXIT(Replay::fail_with_seed("12x"), ::testing::ExitedWithCode(0), "whole number");
}

}  // namespace
}  // namespace loopyard::fixtures_test
