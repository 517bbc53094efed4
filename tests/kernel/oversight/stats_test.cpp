#include <loopyard/datagram.hpp>
#include <loopyard/testing/manual_clock.hpp>

#include "../channel/channel_test.hpp"
#include "hold.hpp"

namespace stats_tests {

using namespace channel_tests;
using common::Hold;

struct Stats : ChannelTest {};
LOOPYARD_ON_EVERY_TRANSPORT(Stats);

TEST_P(Stats, CountEveryByteOnceHoweverItIsSent) {
  EventLoop& server = add_group("server")[0];
  const Pair pair =
      connected_pair({.server = {.pipeline = with<Echo>(), .loops = &server}, .socket_buffer_bytes = small_buffers});
  const std::string sent = "small" + numbered_bytes(megabyte);
  pair.client.write(sent.substr(0, 5));
  pair.client.write(sent.substr(5));
  swap_transport();
  ASSERT_TRUE(receives(pair.client, sent));

  EXPECT_TRUE(run_until([&] { return server.stats().bytes_written == sent.size(); }));
  EXPECT_EQ(server.stats().bytes_read, sent.size());
  EXPECT_EQ(server.stats().hand_overs, 1U);
  EXPECT_TRUE(run_until([&] { return server.stats().queued_bytes == 0; }));
}

TEST_P(Stats, CountTheBytesOfDatagrams) {
  EventLoop& loop = add_group("udp")[0];
  const Channel receiver = await(DatagramBootstrap(loop).bind("127.0.0.1:0"));
  const Channel sender = await(DatagramBootstrap(loop).connect(receiver.local_address()));
  sender.write("one");
  sender.write("three");
  EXPECT_TRUE(run_until([&] { return loop.stats().bytes_read == 8 && loop.stats().bytes_written == 8; }));
}

TEST_P(Stats, QueuedBytesFollowAChannelThatMovesAndGoWithIt) {
  EventLoop& first = add_group("first")[0];
  EventLoop& second = add_group("second")[0];
  const Pair pair =
      connected_pair({.server = {.loops = &first}, .client = not_reading, .socket_buffer_bytes = small_buffers});
  pair.server.write(numbered_bytes(2 * megabyte));
  ASSERT_TRUE(run_until([&] { return first.stats().queued_bytes > megabyte; }));

  await(pair.server.move_to(second));
  EXPECT_EQ(first.stats().queued_bytes, 0U);
  EXPECT_GT(second.stats().queued_bytes, megabyte);
  await(pair.server.abort());
  EXPECT_EQ(second.stats().queued_bytes, 0U);
}

TEST_P(Stats, ALittleOutputThatWaitsCountsForTheBlockThatItKeeps) {
  EventLoop& loop = add_group("server")[0];
  const Pair pair =
      connected_pair({.server = {.loops = &loop}, .client = not_reading, .socket_buffer_bytes = small_buffers});
  const auto write_some = [&] {
    pair.server.write(std::string(1000, 'x'));
    pair.server.flush();
    return std::pair(pair.server.queued_bytes(), loop.stats().queued_bytes);
  };
  std::pair<std::size_t, std::size_t> seen;
  while (seen.first < 3000) seen = on_loop(pair.server, write_some);
  EXPECT_EQ(seen.second, seen.first + (64 << 10));
  pair.client.resume_reading();
  EXPECT_TRUE(run_until([&] { return loop.stats().queued_bytes == 0; }));
}

struct TimedStats : ChannelTest {
  const std::shared_ptr<loopyard::testing::ManualClock> clock = std::make_shared<loopyard::testing::ManualClock>();
};
LOOPYARD_ON_SYSTEM_TRANSPORTS(TimedStats);

TEST_P(TimedStats, SplitBusyTimeBetweenHandlersAndTasks) {
  EventLoop& loop = add_group("timed", {.clock = clock})[0];
  const auto take_3ms = [this](OnRead::Context& /*context*/, ByteView /*data*/) { clock->advance(3ms); };
  const Pair pair = connected_pair({.server = {.pipeline = with<OnRead>(take_3ms), .loops = &loop}});
  pair.client.write("x");
  ASSERT_TRUE(run_until([&] { return loop.stats().io_time == 3ms; }));
  loop.execute([this] { clock->advance(5ms); });
  ASSERT_TRUE(run_until([&] { return loop.stats().task_time == 5ms; }));
  EXPECT_EQ(loop.stats().io_time, 3ms);
  EXPECT_EQ(loop.stats().busy_time, 8ms);
}

TEST_P(TimedStats, ShowTheQueueOfALoopThatIsStuck) {
  EventLoop& loop = add_group("timed", {.max_pending_tasks = 4096, .clock = clock})[0];
  for (int task = 0; task < 100; ++task) loop.submit([] {}).get();  // so that not every task is timed
  const Hold held(loop);
  Future<void> last;
  for (int task = 0; task < 4096; ++task) last = loop.submit([] {});
  EXPECT_THROW(loop.execute([] {}), RejectedExecution);
  clock->advance(70ms);

  const LoopStats during = loop.stats();
  held.release();
  EXPECT_EQ(during.pending_tasks, 4096U);
  EXPECT_EQ(during.rejections, 1U);
  EXPECT_EQ(during.queue_delay, 70ms);
  await(last);
  clock->advance(500ms);
  EXPECT_EQ(loop.stats().queue_delay, 70ms) << "the wait ended when the task began";
  clock->advance(1s);
  EXPECT_EQ(loop.stats().queue_delay, 0ms);
}

TEST_P(TimedStats, ShowAFewTasksBehindALoopThatStuckInAFlood) {
  EventLoop& loop = add_group("timed", {.clock = clock})[0];
  for (int task = 0; task < 300; ++task) loop.submit([] {}).get();
  const Hold held(loop);
  clock->advance(10ms);
  EXPECT_EQ(loop.stats().queue_delay, 0ms);
  loop.execute([] {});
  clock->advance(70ms);
  EXPECT_EQ(loop.stats().queue_delay, 70ms);
}

TEST_P(TimedStats, TakeALazyTaskForNoDelay) {
  EventLoop& loop = add_group("timed", {.clock = clock})[0];
  const Hold held(loop);  // an idle loop might still be awake, and run the task
  for (int task = 0; task < 100; ++task) loop.lazy_execute([] {});
  clock->advance(70ms);
  EXPECT_EQ(loop.stats().pending_tasks, 100U);
  EXPECT_EQ(loop.stats().queue_delay, 0ms);
}

}  // namespace stats_tests
