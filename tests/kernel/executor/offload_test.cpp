#include <set>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using Offload = ExecutorTest;
using Box = std::unique_ptr<int>;

TEST_F(Offload, CallsRunOnAWorkerAndCompleteInOrderOnTheCallersLoop) {
  EventLoopGroup& workers = add_group({.threads = 3, .transport = no_transport});
  EventLoop& loop = add_loop();
  const Offloader offloader(workers);
  int started = 0;
  std::vector<int> completed;
  const auto work = [&] {
    EXPECT_TRUE(workers.in_event_loop());
    return started++ % 7 == 0 ? Fails{}() : 0;
  };
  for (int call = 0; call < 2000; ++call) {
    loop.execute([&, call] { offloader.submit(work).add_listener([&, call] { completed.push_back(call); }); });
  }
  const auto last = [&] { return offloader.submit([] {}).then(EventLoop::current); };
  EXPECT_EQ(settled(run_on(loop, last)), &loop);
  EXPECT_EQ(completed.size(), 2000U);
  EXPECT_TRUE(std::is_sorted(completed.begin(), completed.end()));
}

TEST_F(Offload, DifferentOffloadersSpreadOverTheGroup) {
  EventLoopGroup& workers = add_group({.threads = 3, .transport = no_transport});
  std::set<EventLoop*> used;
  for (int count = 0; count < 3; ++count) used.insert(settled(Offloader(workers).submit(EventLoop::current)));
  EXPECT_EQ(used.size(), 3U);
  EXPECT_THROW(settled(Offloader(workers).submit(Fails{})), std::range_error);
}

TEST_F(Offload, AResultWaitsForTheExecutorThatWasGiven) {
  EventLoop& worker = add_loop({.transport = no_transport});
  Inbox inbox;
  const Future<Box> result = Offloader(worker, inbox).submit([] { return std::make_unique<int>(7); });
  result.add_listener(journal.adds("listener"));
  catch_up(worker);
  EXPECT_FALSE(result.is_done());
  while (inbox.run_one()) continue;
  EXPECT_EQ(*result.get(), 7);
  EXPECT_THAT(journal.lines(), ElementsAre("listener"));

  EventLoop& loop = add_loop();
  EXPECT_EQ(settled(Offloader(worker, loop).submit([] {}).then(EventLoop::current)), &loop);
}

TEST_F(Offload, AResultFollowsAChannelThatMovesAndOutlivesOneThatCloses) {
  EventLoop& worker = add_loop({.transport = no_transport});
  EventLoopGroup& group = add_group({.threads = 2});
  Channel channel = Channel::from_socket(::dup(sockets.ends[0]));
  settled(group[0].register_channel(channel));
  const Offloader offloader(worker, channel.executor());

  const Hold hold(worker);
  const Future<EventLoop*> heard_on = offloader.submit([] {}).then(EventLoop::current);
  run_on(group[0], [&] { EXPECT_THROW(heard_on.wait(), BlockingOperation); });
  settled(channel.move_to(group[1]));
  hold.release();
  EXPECT_EQ(settled(heard_on), &group[1]);

  settled(std::exchange(channel, {}).abort());
  catch_up(group[1]);
  EXPECT_EQ(settled(offloader.submit([] { return 7; })), 7);
  settled(group.shutdown_gracefully(0s));
  EXPECT_EQ(settled(offloader.submit([] { return 7; }).then([](int value) { return value + 1; })), 8);
}

TEST_F(Offload, EveryCallSettlesWhicheverSideEndsFirst) {
  EventLoop& worker = add_loop({.transport = no_transport});
  EventLoop& loop = add_loop();
  const Offloader offloader(worker, loop);
  const Hold hold(worker);
  EXPECT_TRUE(offloader.submit(journal.adds("cancelled")).cancel());
  const Future<int> orphan = offloader.submit([] { return 7; });
  settled(loop.shutdown_gracefully(0s));
  hold.release();
  EXPECT_EQ(settled(orphan), 7);

  const Hold again(worker);
  const Future<void> unstarted = offloader.submit(journal.adds("dropped"));
  worker.shutdown_now();
  EXPECT_TRUE(unstarted.is_cancelled());
  EXPECT_THROW(offloader.submit([] {}), RejectedExecution);
  EXPECT_THAT(journal.lines(), IsEmpty());
}

}  // namespace
}  // namespace loopyard::executor_tests
