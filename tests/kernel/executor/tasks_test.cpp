#include <functional>
#include <numeric>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using Tasks = ExecutorTest;
using Batch = std::vector<std::function<int()>>;

TEST_F(Tasks, ExecuteQueuesEvenOnTheLoop) {
  EventLoop& loop = add_loop();
  run_on(loop, [&] {
    loop.execute(journal.adds("inner"));
    journal.add("outer");
  });
  catch_up(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("outer", "inner"));
}

TEST_F(Tasks, RunOneAtATimeInEachProducersOrder) {
  EventLoop& loop = add_loop();
  constexpr int each = 20'000;
  std::array<int, 4> next{};
  int misplaced = 0;
  {
    std::array<std::jthread, 4> producers;
    for (std::size_t producer = 0; producer < producers.size(); ++producer) {
      producers[producer] = std::jthread([&, producer] {
        for (int task = 0; task < each; ++task) {
          loop.execute([&, producer, task] { misplaced += next[producer]++ != task ? 1 : 0; });
        }
      });
    }
  }
  catch_up(loop);
  EXPECT_THAT(next, Each(each));
  EXPECT_EQ(misplaced, 0);
}

TEST_F(Tasks, OrderHoldsBetweenThreadsAndTheLoopItself) {
  EventLoop& loop = add_loop();
  constexpr int total = 20'000;
  std::mutex one_call_at_a_time;
  int issued = 0;
  std::vector<int> ran;
  const auto issue = [&] {
    const std::lock_guard lock(one_call_at_a_time);
    if (issued == total) return false;
    loop.execute([&ran, number = issued++] { ran.push_back(number); });
    return true;
  };
  race(
      [&] {
        while (issue()) continue;
      },
      [&] {
        while (run_on(loop, issue)) continue;
      });
  catch_up(loop);
  ASSERT_EQ(ran.size(), std::size_t{total});
  EXPECT_TRUE(std::is_sorted(ran.begin(), ran.end()));
}

TEST_F(Tasks, LazyExecuteWaitsForSomethingElseToWakeTheLoop) {
  EventLoop& loop = add_loop();
  wait_until_asleep(loop);
  const auto before = loop.stats().wake_ups;
  loop.lazy_execute(journal.adds("lazy"));
  EXPECT_EQ(loop.stats().wake_ups, before);
  run_on(loop, journal.adds("eager"));
  EXPECT_THAT(journal.lines(), ElementsAre("lazy", "eager"));
  EXPECT_EQ(loop.stats().wake_ups, before + 1);
}

TEST_F(Tasks, AThrowIsLoggedAndTheLoopGoesOn) {
  for (const char* transport : {default_transport, no_transport}) {
    EventLoop& loop = add_loop({.transport = transport});
    loop.execute(Fails{transport});
    loop.execute([] { throw 42; });
    EXPECT_EQ(run_on(loop, [] { return 7; }), 7);
    EXPECT_THAT(log.lines(), Contains(AllOf(HasSubstr(loop.name()), HasSubstr(transport))));
  }
  EXPECT_EQ(log.lines().size(), 4U);
}

TEST_F(Tasks, CapturesMayBeMoveOnlyLargeOrOveraligned) {
  struct alignas(128) Wide {
    int value = 3;
  };
  EventLoop& loop = add_loop();
  const auto token = std::make_shared<int>(1);
  int sum = 0;
  loop.execute([&sum, owned = std::make_unique<int>(20)] { sum += *owned; });
  loop.execute([&sum, token, large = std::array<int, 500>{100}] { sum += large[0]; });
  loop.execute([&sum, wide = Wide{}] { sum += reinterpret_cast<std::uintptr_t>(&wide) % 128 == 0 ? wide.value : 0; });
  catch_up(loop);
  EXPECT_EQ(sum, 123);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Tasks, SubmitHoldsTheValueOrTheException) {
  EventLoopGroup& group = add_group({.threads = 2});
  EXPECT_EQ(*settled(group.submit([] { return std::make_unique<int>(42); })), 42);
  EXPECT_EQ(settled(group.submit(journal.adds("ran"), std::string("result"))), "result");
  EXPECT_THAT(journal.lines(), ElementsAre("ran"));
  EXPECT_THROW(settled(group.submit(Fails{})), std::range_error);
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_F(Tasks, CancelSkipsATaskOnlyBeforeItStarts) {
  ManualLoop& loop = add_stepped_loop();
  const Future<void> skipped = loop.submit(journal.adds("skipped"));
  Future<bool> running;
  running = loop.submit([&] { return running.cancel(); });
  EXPECT_TRUE(skipped.cancel());
  advance(loop);
  EXPECT_THAT(journal.lines(), IsEmpty());
  EXPECT_THROW(skipped.get(), Cancelled);
  EXPECT_FALSE(running.get());
}

TEST_F(Tasks, ATaskThatRacesItsCancellationRunsOrIsCancelled) {
  EventLoop& loop = add_loop({.select_strategy = "adaptive"});
  int ran = 0;
  int kept = 0;
  for (int round = 0; round < 3000; ++round) {
    const Future<void> task = loop.submit([&ran] { ++ran; });
    for (int spin = 0; spin < round % 100 && !task.is_done(); ++spin) continue;
    kept += task.cancel() ? 0 : 1;
    catch_up(loop);
  }
  EXPECT_EQ(ran, kept);
}

TEST_F(Tasks, InvokeAllGivesEveryOutcomeInOrderFromOneLoop) {
  EventLoopGroup& group = add_group({.threads = 3});
  const auto index = [] { return static_cast<int>(EventLoop::current()->index()); };
  const std::vector<Future<int>> futures = group.invoke_all(Batch{index, Fails{}, [] { return 9; }, index});
  ASSERT_EQ(futures.size(), 4U);
  for (const Future<int>& future : futures) EXPECT_TRUE(future.is_done());
  EXPECT_THROW(futures[1].get(), std::range_error);
  EXPECT_THAT((std::array{futures[0].get(), futures[2].get(), futures[3].get()}), ElementsAre(0, 9, 0));
  EXPECT_EQ(group.invoke_any(Batch{index}), 1);
  EXPECT_THAT(group.invoke_all(Batch{}), IsEmpty());
}

TEST_F(Tasks, InvokeAnyGivesTheFirstSuccessAndSkipsTheRest) {
  EventLoop& loop = add_loop();
  int late = 0;
  EXPECT_EQ(loop.invoke_any(Batch{Fails{}, [] { return 2; }, [&late] { return ++late; }}), 2);
  catch_up(loop);
  EXPECT_EQ(late, 0);
  EXPECT_EQ(thrown_by<std::range_error>([&] { return loop.invoke_any(Batch{Fails{"a"}, Fails{"b"}}); }), "b");
  EXPECT_THROW(loop.invoke_any(Batch{}), std::invalid_argument);
}

TEST_F(Tasks, ABatchThatTimesOutIsCancelled) {
  EventLoop& loop = add_loop();
  int ran = 0;
  const Batch batch(3, [&ran] { return ++ran; });
  const Hold hold(loop);
  for (const Future<int>& future : loop.invoke_all(batch, 1ms)) EXPECT_TRUE(future.is_cancelled());
  EXPECT_THROW(loop.invoke_any(batch, 1ms), Timeout);
  hold.release();
  catch_up(loop);
  EXPECT_EQ(ran, 0);
}

TEST_F(Tasks, ABatchIsRejectedOnTheExecutorsOwnThreads) {
  EventLoopGroup& group = add_group({.threads = 2});
  const Batch batch{[] { return 1; }};
  run_on(group[1], [&] {
    EXPECT_THROW(group.invoke_all(batch), RejectedExecution);
    EXPECT_THROW(group[1].invoke_any(batch), RejectedExecution);
    EXPECT_EQ(group[0].invoke_any(batch), 1);
  });
}

/// Fills the queue of a loop that is not running, and returns how many tasks that took.
int fill_queue(EventLoop& loop) {
  for (int taken = 0; taken < 1000; ++taken) {
    if (Task task = [] {}; !loop.try_execute(task)) return task ? taken : -1;
  }
  return 1000;
}

TEST_F(Tasks, AFullQueueRejectsUntilItHasRoomAgain) {
  EXPECT_EQ(fill_queue(add_stepped_loop()), 1000);
  EXPECT_EQ(fill_queue(add_stepped_loop({.max_pending_tasks = 1})), 16);
  ManualLoop& loop = add_stepped_loop({.max_pending_tasks = 100});
  EXPECT_EQ(fill_queue(loop), 100);
  EXPECT_EQ(loop.stats().pending_tasks, 100U);
  EXPECT_THAT(thrown_by<RejectedExecution>([&] { loop.execute([] {}); }), HasSubstr(loop.name()));
  EXPECT_THROW(loop.lazy_execute([] {}), RejectedExecution);
  EXPECT_THROW(loop.submit([] {}), RejectedExecution);
  advance(loop);
  EXPECT_EQ(fill_queue(loop), 100);
}

TEST_F(Tasks, ARejectionHandlerGetsTheTaskOnTheCallersThread) {
  const auto run_here = [this](Task task, EventLoop& full) {
    journal.add(full.name());
    task();
  };
  ManualLoop& loop = add_stepped_loop({.max_pending_tasks = 16, .rejection_handler = run_here});
  fill_queue(loop);
  EXPECT_EQ(loop.submit(EventLoop::current).get(), nullptr);
  EXPECT_THAT(journal.lines(), ElementsAre(loop.name()));

  ManualLoop& dropping = add_stepped_loop({.max_pending_tasks = 16, .rejection_handler = [](Task, EventLoop&) {}});
  fill_queue(dropping);
  EXPECT_TRUE(dropping.submit([] {}).is_cancelled());
}

TEST_F(Tasks, BackoffWakesTheLoopAndOffersAgain) {
  EventLoop& loop = add_loop({.max_pending_tasks = 16, .rejection_handler = backoff(30'000, 1ms)});
  wait_until_asleep(loop);
  int ran = 0;
  for (int task = 0; task < 100; ++task) loop.lazy_execute([&ran] { ++ran; });
  catch_up(loop);
  EXPECT_EQ(ran, 100);
}

TEST_F(Tasks, BackoffGivesUpAfterItsRetriesAndAtOnceOnTheLoop) {
  EventLoop& stuck = add_loop({.max_pending_tasks = 16, .rejection_handler = backoff(2, 1ms)});
  const Hold hold(stuck);
  fill_queue(stuck);
  EXPECT_THROW(stuck.execute([] {}), RejectedExecution);

  EventLoop& loop = add_loop({.max_pending_tasks = 16, .rejection_handler = backoff(1, 1h)});
  run_on(loop, [&] {
    fill_queue(loop);
    EXPECT_THROW(loop.execute([] {}), RejectedExecution);
  });
}

TEST_F(Tasks, AFullQueueLosesNoListenerAndNoDueTimer) {
  ManualLoop& loop = add_stepped_loop({.max_pending_tasks = 16});
  const Promise<void> promise = loop.make_promise();
  promise.future().add_listener(journal.adds("listener"));
  loop.schedule(journal.adds("timer"), 1s);
  advance(loop);
  fill_queue(loop);
  promise.set_success();
  advance(loop, 1s);
  EXPECT_THAT(journal.lines(), ElementsAre("listener", "timer"));
}

TEST_F(Tasks, AnEmptyCallableIsRefusedWhereverItIsGiven) {
  EventLoopGroup& group = add_group({.threads = 1});
  const std::function<void()> empty;
  void (*const null)() = nullptr;
  const std::vector<std::function<void()>> calls{
      [&] { group.execute(Task()); },
      [&] { group.lazy_execute(null); },
      [&] { group[0].execute_after_turn(empty); },
      [&] { group.submit(empty); },
      [&] { group.submit(null, 1); },
      [&] { group.invoke_all(std::vector{empty}); },
      [&] { group.schedule(empty, 1s); },
      [&] { group.schedule_at_fixed_rate(null, 1s, 1s); },
      [&] { group.add_shutdown_hook(empty); },
      [&] { ready_future().add_listener(empty); },
      [&] { ready_future().then(null); },
      [&] { Offloader(group).submit(empty); },
      [&] { spawn(group, std::function<Coroutine<>()>()); },
  };
  for (const auto& call : calls) EXPECT_THAT(thrown_by(call), HasSubstr("empty")) << &call - calls.data();
}

}  // namespace
}  // namespace loopyard::executor_tests
