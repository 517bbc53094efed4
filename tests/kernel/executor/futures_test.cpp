#include <functional>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using Futures = ExecutorTest;

TEST_F(Futures, APromiseCompletesOnceInOneOfThreeWays) {
  const std::array<Promise<int>, 3> promises;
  EXPECT_FALSE(promises[0].future().failure());
  promises[0].set_success(1);
  promises[1].set_failure(std::make_error_code(std::errc::broken_pipe));
  EXPECT_TRUE(promises[2].future().cancel());
  for (const Promise<int>& promise : promises) {
    EXPECT_FALSE(promise.try_success(2) || promise.try_failure(Timeout()) || promise.future().cancel());
    EXPECT_THROW(promise.set_success(2), Error);
    EXPECT_THROW(promise.set_failure(Timeout()), Error);
  }
  EXPECT_EQ(promises[0].future().get(), 1);
  EXPECT_EQ(promises[1].future().failure().code(), std::errc::broken_pipe);
  EXPECT_FALSE(promises[1].future().is_cancelled());
  EXPECT_NE(promises[2].future().failure().as<Cancelled>(), nullptr);
}

TEST_F(Futures, UncancellableBlocksOnlyCancel) {
  const std::array<Promise<void>, 3> promises;
  promises[2].future().cancel();
  EXPECT_TRUE(promises[0].set_uncancellable() && promises[1].set_uncancellable());
  EXPECT_FALSE(promises[2].set_uncancellable());
  EXPECT_FALSE(promises[0].future().cancel());
  EXPECT_TRUE(promises[0].try_success());
  EXPECT_TRUE(promises[1].try_failure(Timeout()));
}

TEST_F(Futures, TheLastPromiseToBeDroppedBreaksItsFuture) {
  std::vector<Promise<int>> copies(2, Promise<int>());
  const Future<int> future = copies[0].future();
  copies.pop_back();
  EXPECT_FALSE(future.is_done());
  copies.pop_back();
  EXPECT_THROW(future.get(), BrokenPromise);
  EXPECT_THROW(Future<int>().get(), Error);
}

TEST_F(Futures, RacingCallsCompleteItOnceAndRunEachListenerOnce) {
  EventLoop& loop = add_loop();
  for (int round = 0; round < 1000; ++round) {
    const Promise<int> promise = round % 2 == 0 ? loop.make_promise<int>() : Promise<int>();
    std::atomic<int> winners = 0;
    int heard = 0;  // listeners never overlap
    const auto contend = [&](auto complete) {
      promise.future().add_listener([&heard] { ++heard; });
      winners += complete() ? 1 : 0;
      promise.future().add_listener([&heard] { ++heard; });
    };
    race([&] { contend([&] { return promise.try_success(round); }); },
         [&] { contend([&] { return promise.future().cancel(); }); });
    catch_up(loop);
    ASSERT_EQ(winners, 1);
    ASSERT_EQ(heard, 4);
  }
}

TEST_F(Futures, ListenersRunInOrderOnThePromisesLoop) {
  ManualLoop& loop = add_stepped_loop();
  const Promise<void> promise = loop.make_promise();
  const Future<void> future = promise.future();
  future.add_listener([&](const Future<void>& done) {
    done.add_listener(journal.adds("added meanwhile"));
    journal.add(loop.in_event_loop() ? "first" : "elsewhere");
  });
  future.add_listener(Fails{}).add_listener(journal.adds("after a throw"));
  promise.set_success();
  future.add_listener(journal.adds("late"));
  EXPECT_THAT(journal.lines(), IsEmpty());
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("first", "after a throw", "late", "added meanwhile"));
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("boom")));
}

TEST_F(Futures, ListenersRunAtOnceForACallerOnThatLoop) {
  EventLoop& loop = add_loop();
  run_on(loop, [&] {
    const Promise<void> promise = loop.make_promise();
    promise.future().add_listener(journal.adds("early"));
    promise.set_success();
    promise.future().add_listener(journal.adds("late"));
    journal.add("caller");
  });
  EXPECT_THAT(journal.lines(), ElementsAre("early", "late", "caller"));
}

TEST_F(Futures, NotificationNestsAtMostEightDeep) {
  ManualLoop& loop = add_stepped_loop();
  int depth = 0;
  int deepest = 0;
  int left = 1000;
  std::function<void()> nest = [&] {
    const Promise<void> promise = loop.make_promise();
    promise.future().add_listener([&] {
      deepest = std::max(deepest, ++depth);
      if (--left > 0) nest();
      --depth;
    });
    promise.set_success();
  };
  loop.execute(nest);
  advance(loop);
  EXPECT_EQ(left, 0);
  EXPECT_EQ(deepest, 8);
}

TEST_F(Futures, ALongChainDoesNotOverflowTheStackWithOrWithoutALoop) {
  for (const Promise<int>& promise : {add_loop().make_promise<int>(), Promise<int>()}) {
    Future<int> last = promise.future();
    for (int link = 0; link < 50'000; ++link) last = last.then([](int value) { return value + 1; });
    promise.set_success(0);
    EXPECT_EQ(settled(last), 50'000);
  }
}

TEST_F(Futures, WaitingOnItsOwnLoopThrowsUnlessItOnlyLooks) {
  EventLoopGroup& group = add_group({.threads = 2});
  run_on(group[0], [&] {
    const Promise<int> promise = group[0].make_promise<int>();
    const Future<int> future = promise.future();
    EXPECT_THROW(future.get(), BlockingOperation);
    EXPECT_THROW(future.wait(), BlockingOperation);
    EXPECT_THROW(static_cast<void>(future.wait_for(1ns)), BlockingOperation);
    EXPECT_FALSE(future.wait_for(0s) || future.wait_for(-1s));
    promise.set_success(1);
    EXPECT_EQ(future.get() + group[1].submit([] { return 2; }).get(), 3);
  });
}

TEST_F(Futures, WaitOnlyWaitsAndGetThrowsTheCauseToEveryWaiter) {
  const Promise<int> promise = add_loop().make_promise<int>();
  EXPECT_FALSE(promise.future().wait_for(1ms));
  const auto waiter = [future = promise.future()] {
    future.wait();
    EXPECT_THROW(future.get(), std::range_error);
  };
  const std::array waiters{std::jthread(waiter), std::jthread(waiter), std::jthread(waiter)};
  EXPECT_FALSE(promise.future().wait_for(1ms));
  promise.set_failure(std::range_error("boom"));
}

TEST_F(Futures, ThenMapsFlattensAndPassesFailuresOn) {
  EventLoopGroup& group = add_group({.threads = 2});
  const auto double_it = [&group](int value) { return group[1].submit([value] { return 2 * value; }); };
  const Future<std::string> text = group[0].submit([] { return 21; }).then(double_it).then([&](int value) {
    return std::to_string(value) + (group[0].in_event_loop() ? " at home" : " elsewhere");
  });
  EXPECT_EQ(settled(text), "42 at home");
  EXPECT_THROW(settled(group.submit([] {}).then(Fails{}).then(double_it)), std::range_error);

  const Promise<void> promise;
  const Future<void> skipped = promise.future().then(journal.adds("skipped"));
  promise.future().cancel();
  EXPECT_TRUE(skipped.is_cancelled());
  EXPECT_THAT(journal.lines(), IsEmpty());
}

TEST_F(Futures, AMoveOnlyValueGoesToTheFirstWhoAsks) {
  const auto first = ready_future(std::make_unique<int>(7));
  EXPECT_EQ(*first.then([](std::unique_ptr<int> value) { return value; }).get(), 7);
  EXPECT_THROW(first.get(), Error);
}

TEST_F(Futures, AGivenExecutorRunsTheListenerUnlessItRefuses) {
  Inbox inbox;
  const Future<int> next = ready_future(1).then(inbox, [](int value) { return value + 1; });
  EXPECT_FALSE(next.is_done());
  EXPECT_TRUE(inbox.run_one());
  EXPECT_EQ(next.get(), 2);

  EventLoop& ended = add_loop();
  settled(ended.shutdown_gracefully(0s));
  ready_future().add_listener(ended, journal.adds("here"));
  EXPECT_THAT(journal.lines(), ElementsAre("here"));
}

TEST_F(Futures, AListenerForALoopRunsThereDespiteAFullQueueAndShutdownNow) {
  EventLoop& loop = add_loop({.max_pending_tasks = 16});
  const Hold hold(loop);
  const Future<EventLoop*> before_the_bound = ready_future().then(loop, EventLoop::current);
  for (Task task = [] {}; loop.try_execute(task);) task = [] {};
  const Future<EventLoop*> past_the_bound = ready_future().then(loop, EventLoop::current);
  EXPECT_EQ(loop.shutdown_now().size(), 16U);
  hold.release();
  EXPECT_EQ(settled(before_the_bound), &loop);
  EXPECT_EQ(settled(past_the_bound), &loop);
}

TEST_F(Futures, HandlesOutliveTheirEngineAndListenersThenRunOnTheCaller) {
  EventLoopGroup& group = add_group({.threads = 1});
  const Promise<int> promise = group.make_promise<int>();
  const ScheduledFuture<void> timer = group.schedule([] {}, 1h);
  const Future<void> terminated = group.termination_future();
  const Future<int> chained = promise.future().then([](int value) { return value + 1; });
  engine = Engine();

  promise.set_success(1);
  ASSERT_TRUE(chained.is_done());
  EXPECT_EQ(chained.get(), 2);
  EXPECT_TRUE(timer.is_cancelled() && terminated.is_success());
  EXPECT_LE(timer.delay(), 1h);
  timer.add_listener(journal.adds("late"));
  EXPECT_THAT(journal.lines(), ElementsAre("late"));
}

TEST_F(Futures, AListenerThatRacesShutdownStillRuns) {
  for (int round = 0; round < 100; ++round) {
    EventLoop& loop = add_loop({.transport = no_transport});
    std::atomic<int> heard = 0;
    int added = 0;
    race([&] { loop.shutdown(); },
         [&] {
           for (; !loop.is_terminated(); ++added) {
             const Promise<void> promise = loop.make_promise();
             promise.future().add_listener([&heard] { ++heard; });
             promise.set_success();
           }
         });
    ASSERT_EQ(heard, added);
  }
}

}  // namespace
}  // namespace loopyard::executor_tests
