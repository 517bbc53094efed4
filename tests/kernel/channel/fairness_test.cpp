#include "channel_test.hpp"

// What a loop owes its channels whatever else it has been given, on every transport.

namespace channel_tests::fairness {

struct Fairness : ChannelTest {
  std::atomic<std::size_t> renewals{0};
};
LOOPYARD_ON_EVERY_TRANSPORT(Fairness);

enum class Way { task, timer, write };

struct Renewer {
  void operator()() const {
    if (loop.is_shutdown()) return;
    ++renewals;
    if (way == Way::task) loop.execute(*this);
    if (way == Way::timer) loop.schedule(*this, 0s);
    if (way == Way::write) channel.write_and_flush("x").then(*this);
  }

  Way way;
  EventLoop& loop;
  Channel channel;
  std::atomic<std::size_t>& renewals;
};

TEST_P(Fairness, ATaskTimerOrWriteThatRenewsItselfStarvesNeitherReadsNorTimersNorShutdown) {
  for (const Way way : {Way::task, Way::timer, Way::write}) {
    EventLoop& loop = add_group("busy" + std::to_string(static_cast<int>(way)))[0];
    const Pair flooded = connected_pair({.client = {.loops = &loop}});
    const Pair echoed = connected_pair({.server = {.pipeline = with<Echo>(), .loops = &loop}});
    renewals = 0;
    loop.execute(Renewer{way, loop, flooded.client, renewals});
    ASSERT_TRUE(run_until([&] { return renewals > 100; }));

    echoed.client.write("heard");
    EXPECT_TRUE(receives(echoed.client, "heard"));
    await(loop.schedule([] {}, 1ms));
    ASSERT_TRUE(run_until([&, so_far = renewals.load()] { return renewals > so_far; })) << "it stopped by itself";
    await(loop.shutdown_gracefully(1ms, 5ms));
  }
}

TEST_P(Fairness, AHugeDelayNeitherFiresNorSpoilsTheWait) {
  EventLoop& loop = add_group("waiting")[0];
  const Pair pair = connected_pair({.server = {.pipeline = with<Echo>(), .loops = &loop}});
  std::string sent;
  for (const Duration delay : {forever, Duration(std::chrono::years(100)), Duration(0x100000001 * 1ms)}) {
    const Future<void> timer = loop.schedule([] {}, delay);
    await(loop.submit([] {}));
    const std::uint64_t turns = loop.stats().turns;
    await(group().schedule([] {}, 10ms));
    EXPECT_LT(loop.stats().turns - turns, 10U);
    pair.client.write("x");
    EXPECT_TRUE(receives(pair.client, sent += "x"));
    EXPECT_FALSE(timer.is_done());
  }
  EXPECT_THAT(log().lines(LogLevel::warning), IsEmpty());
}

}  // namespace channel_tests::fairness
