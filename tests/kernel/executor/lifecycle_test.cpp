#include <filesystem>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

using Lifecycle = ExecutorTest;

std::string stage_of(const EventExecutor& executor) {
  return std::string(executor.is_shutting_down() ? "shutting down" : "running") +
         (executor.is_shutdown() ? ", shut down" : "") + (executor.is_terminated() ? ", terminated" : "");
}

TEST_F(Lifecycle, EachStateHoldsInThoseAfterItAndTasksAreTakenUntilShutdown) {
  const auto keep = [this](Task /*task*/, EventLoop& /*loop*/) { journal.add("rejection handler"); };
  EventLoop& loop = add_loop({.rejection_handler = keep});
  EXPECT_EQ(stage_of(loop), "running");
  const Future<void> terminated = loop.shutdown_gracefully(1h, 2h);
  EXPECT_EQ(stage_of(loop), "shutting down");
  run_on(loop, [&] {
    loop.shutdown();
    EXPECT_EQ(stage_of(loop), "shutting down, shut down");
    EXPECT_THROW(loop.execute([] {}), RejectedExecution);
    EXPECT_THROW(loop.schedule([] {}, 0s), RejectedExecution);
  });
  EXPECT_FALSE(terminated.cancel());
  settled(terminated);
  EXPECT_EQ(stage_of(loop), "shutting down, shut down, terminated");
  EXPECT_THAT(thrown_by<RejectedExecution>([&] { loop.submit([] {}); }), HasSubstr(loop.name()));
  EXPECT_THROW(loop.lazy_execute([] {}), RejectedExecution);
  EXPECT_THROW(loop.execute_after_turn([] {}), RejectedExecution);
  EXPECT_THROW(loop.schedule([] {}, 1s), RejectedExecution);
  EXPECT_THAT(journal.lines(), IsEmpty());
}

TEST_F(Lifecycle, EveryTaskThatRacesShutdownRunsOrIsRefusedOrIsReturned) {
  for (int round = 0; round < 150; ++round) {
    EventLoop& loop = add_loop({.transport = round % 2 == 0 ? no_transport : default_transport});
    std::atomic<std::size_t> ran = 0;
    std::size_t accepted = 0;
    std::vector<Task> returned;
    std::vector<Future<void>> timers;
    const auto produce = [&] {
      for (;; timers.push_back(loop.schedule([] {}, 1h))) {
        loop.execute([&ran] { ++ran; });
        ++accepted;
      }
    };
    race([&] { EXPECT_THROW(produce(), RejectedExecution); },
         [&] {
           EXPECT_TRUE(eventually([&] { return ran > 0; }));
           if (round % 3 == 0) return loop.shutdown();
           if (round % 3 == 1) return static_cast<void>(loop.shutdown_gracefully(0s, 0s));
           returned = loop.shutdown_now();
         });
    ASSERT_TRUE(loop.await_termination(patience));
    ASSERT_EQ(ran + returned.size(), accepted) << round;
    for (const Future<void>& timer : timers) ASSERT_TRUE(timer.is_cancelled()) << round;
  }
}

TEST_F(Lifecycle, BadTimesAreRefusedAndStartNothing) {
  EventLoopGroup& group = add_group({.threads = 1});
  EXPECT_THAT(thrown_by([&] { group.shutdown_gracefully(-5ns, 1s); }), HasSubstr("-5"));
  EXPECT_THAT(thrown_by([&] { group.shutdown_gracefully(7ns, 3ns); }), AllOf(HasSubstr("7"), HasSubstr("3")));
  EXPECT_EQ(stage_of(group), "running");
}

TEST_F(Lifecycle, EndsOnceNoTaskHasRunForTheQuietPeriod) {
  ManualLoop& loop = add_stepped_loop();
  loop.execute([] {});
  advance(loop);
  const Future<void> terminated = loop.shutdown_gracefully();
  advance(loop);
  advance(loop, 1500ms);
  loop.execute(journal.adds("in time"));
  advance(loop);
  advance(loop, 1999ms);
  EXPECT_EQ(stage_of(loop), "shutting down");
  advance(loop, 1ms);
  EXPECT_TRUE(terminated.is_success());
  EXPECT_THAT(journal.lines(), ElementsAre("in time"));
}

TEST_F(Lifecycle, QuietBeforeTheCallCountsAndNoQuietPeriodAddsNoWait) {
  for (const Duration quiet : {0s, 2s}) {
    ManualLoop& loop = add_stepped_loop();
    loop.execute([] {});
    advance(loop);
    advance(loop, quiet);
    loop.shutdown_gracefully(quiet);
    advance(loop);
    EXPECT_TRUE(loop.is_terminated()) << quiet.count();
  }
}

TEST_F(Lifecycle, ALaterCallHastensAShutdownButNeverPutsItOff) {
  ManualLoop& loop = add_stepped_loop();
  loop.execute([] {});
  advance(loop);
  loop.shutdown_gracefully(1h, 1h);
  loop.shutdown_gracefully(5s, 5s);
  loop.shutdown_gracefully(2h, 2h);
  advance(loop);
  advance(loop, 4s);
  EXPECT_FALSE(loop.is_terminated());
  advance(loop, 1s);
  EXPECT_TRUE(loop.is_terminated());

  EventLoop& sleeping = add_loop();
  sleeping.shutdown_gracefully(1h, 1h);
  wait_until_asleep(sleeping);
  settled(sleeping.shutdown_gracefully(0s, 1h));
}

/// Queues itself again until it is refused.
struct Reposts {
  void operator()() const {
    if (!loop.is_shutdown()) loop.execute(*this);
  }
  EventLoop& loop;
};

TEST_F(Lifecycle, TheTimeoutIsAHardDeadlineForATaskThatRepostsItself) {
  ManualLoop& loop = add_stepped_loop();
  loop.execute(Reposts{loop});
  loop.shutdown_gracefully();
  for (int second = 0; second < 15; ++second) {
    loop.run_once(0s);
    ASSERT_EQ(stage_of(loop), "shutting down") << second;
    clock->advance(1s);
  }
  advance(loop);
  EXPECT_TRUE(loop.is_terminated());
}

TEST_F(Lifecycle, CancelsTimersAndRunsQueuedTasksBeforeHooks) {
  for (const bool graceful : {true, false}) {
    ManualLoop& loop = add_stepped_loop();
    int ran = 0;
    int ran_before_hook = 0;
    loop.add_shutdown_hook([&] { ran_before_hook = ran; });
    const Future<void> timer = loop.schedule_at_fixed_rate([] {}, 1h, 1h);
    for (int task = 0; task < 1000; ++task) loop.execute([&ran] { ++ran; });
    graceful ? static_cast<void>(loop.shutdown_gracefully()) : loop.shutdown();
    loop.run_once(0s);
    EXPECT_TRUE(timer.is_cancelled());
    advance(loop);
    advance(loop, 2s);
    EXPECT_TRUE(loop.is_terminated());
    EXPECT_EQ(ran_before_hook, 1000);
  }
}

TEST_F(Lifecycle, ShutdownNowReturnsUnstartedTasksButKeepsListeners) {
  EventLoopGroup& group = add_group({.threads = 2});
  const Promise<void> promise = group[0].make_promise();
  promise.future().add_listener(journal.adds("listener"));
  const std::array holds{Hold(group[0]), Hold(group[1])};
  group[0].execute(journal.adds("first"));
  promise.set_success();
  group[0].execute(journal.adds("second"));
  const Future<void> dropped = group[1].submit(journal.adds("third"));

  std::vector<Task> unstarted = group.shutdown_now();
  for (const Hold& hold : holds) hold.release();
  ASSERT_TRUE(group.await_termination(patience));
  ASSERT_EQ(unstarted.size(), 3U);
  unstarted.pop_back();
  EXPECT_TRUE(dropped.is_cancelled());
  for (Task& task : unstarted) task();
  EXPECT_THAT(journal.lines(), ElementsAre("listener", "first", "second"));
}

TEST_F(Lifecycle, HooksRunOnceInOrderAndMayAddRemoveOrThrow) {
  EventLoopGroup& group = add_group({.threads = 3});
  EventLoop& loop = group[1];
  EventExecutor::HookId first = 0;
  EventExecutor::HookId doomed = 0;
  first = loop.add_shutdown_hook([&] {
    journal.add(loop.in_event_loop() ? "first" : "elsewhere");
    EXPECT_FALSE(loop.remove_shutdown_hook(first));
    EXPECT_TRUE(loop.remove_shutdown_hook(doomed));
    loop.add_shutdown_hook(journal.adds("added"));
  });
  loop.add_shutdown_hook(Fails{});
  doomed = loop.add_shutdown_hook(journal.adds("doomed"));
  loop.add_shutdown_hook(journal.adds("last"));

  std::atomic<int> group_hooks = 0;
  group.add_shutdown_hook([&] { group_hooks += 1; });
  const auto removed = group.add_shutdown_hook([&] { group_hooks += 10; });
  EXPECT_TRUE(group.remove_shutdown_hook(removed));
  EXPECT_FALSE(group.remove_shutdown_hook(removed));

  settled(group.shutdown_gracefully(0s));
  EXPECT_THAT(journal.lines(), ElementsAre("first", "last", "added"));
  EXPECT_EQ(group_hooks, 1);
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("boom")));
  EXPECT_THROW(loop.add_shutdown_hook([] {}), RejectedExecution);
}

TEST_F(Lifecycle, TerminationComesAfterTheTransportHasClosed) {
  const auto open_pollers = [] {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code closed_meanwhile;
      count += read_symlink(entry, closed_meanwhile).string().ends_with("[eventpoll]") ? 1 : 0;
    }
    return count;
  };
  EventLoopGroup& group = add_group({.threads = 2, .transport = "epoll"});
  const int before = open_pollers();
  const Future<int> after = group.termination_future().then(open_pollers);
  group.shutdown();
  EXPECT_EQ(settled(after), before - 2);
}

TEST_F(Lifecycle, AwaitingTerminationStartsNoShutdownAndThrowsOnTheLoop) {
  EventLoopGroup& group = add_group({.threads = 2});
  EXPECT_FALSE(group.await_termination(1ms));
  EXPECT_EQ(stage_of(group), "running");
  run_on(group[1], [&] {
    EXPECT_THROW(static_cast<void>(group.await_termination(1h)), BlockingOperation);
    EXPECT_THROW(static_cast<void>(group[1].await_termination(1h)), BlockingOperation);
    EXPECT_THROW(group.termination_future().wait(), BlockingOperation);
  });
}

TEST_F(Lifecycle, TimersSetInTheLastMomentsStillSettle) {
  EventLoop& loop = add_loop();
  Future<void> last;
  const Future<void> repeating = loop.schedule_at_fixed_rate(
      [&] {
        last = loop.schedule([] {}, 1h);
        loop.shutdown();
      },
      0s, 1h);
  ASSERT_TRUE(loop.await_termination(patience));
  EXPECT_TRUE(repeating.is_cancelled());
  EXPECT_TRUE(last.is_cancelled());
}

TEST_F(Lifecycle, AGroupIsInAStateOnlyWhenAllItsLoopsAre) {
  EventLoopGroup& group = add_group({.threads = 2});
  settled(group[0].shutdown_gracefully(0s));
  EXPECT_EQ(stage_of(group), "running");
  const Hold hold(group[1]);
  group.shutdown();
  EXPECT_EQ(stage_of(group), "shutting down, shut down");
  EXPECT_FALSE(group.await_termination(1ms));
  hold.release();
  settled(group.termination_future());
  EXPECT_EQ(stage_of(group), "shutting down, shut down, terminated");
}

TEST_F(Lifecycle, DestroyingTheEngineRunsWhatIsQueuedOnEveryKindOfLoop) {
  std::atomic<int> ran = 0;
  for (EventLoop* loop : {&add_loop(), &add_loop({.transport = no_transport}), &add_stepped_loop().next()}) {
    for (int task = 0; task < 1000; ++task) loop->lazy_execute([&ran] { ++ran; });
  }
  engine = Engine();
  EXPECT_EQ(ran, 3000);
}

TEST_F(Lifecycle, AManualLoopWhoseTaskDestroysTheEngineEndsBeforeItsTurnReturns) {
  for (const char* transport : {no_transport, default_transport}) {
    ManualLoop& loop = engine.add_manual_loop("manual", {.transport = transport});
    if (transport != no_transport) watch_sockets(loop, [] {});  // whose release takes another turn
    std::atomic<bool> ended = false;
    loop.termination_future().add_listener([&ended] { ended = true; });
    loop.execute([this] { engine = Engine(); });
    EXPECT_TRUE(loop.run_once(0s));
    EXPECT_TRUE(ended) << transport;
  }
}

TEST_F(Lifecycle, ALoopThatLendsItsThreadToAnotherIsNotWaitedForThere) {
  EventLoopGroup& pool = add_group({.threads = 1, .transport = no_transport});
  EventLoop& guest = add_loop({.executor = &pool});
  const Future<void> behind_the_guest = pool.submit([] {});
  run_on(guest, [&] { EXPECT_THROW(static_cast<void>(behind_the_guest.wait_for(1s)), BlockingOperation); });

  const Future<void> ended = pool.termination_future();
  run_on(guest, [this] { engine = Engine(); });
  settled(ended);
  EXPECT_TRUE(behind_the_guest.is_success());
}

TEST_F(Lifecycle, WaitingForTheEnginesShutdownDrivesItsManualLoop) {
  add_loop();
  const ManualLoop& manual = engine.add_manual_loop("manual");
  settled(engine.shutdown_gracefully(0s));
  EXPECT_TRUE(manual.is_terminated());
}

TEST_F(Lifecycle, TerminationFailsForALoopThatNeverGotAThread) {
  Future<void> terminated;
  const auto no_thread = [](const ThreadSetup& /*setup*/, Task /*body*/) -> std::thread { throw Error("none left"); };
  const auto keep_future = [&terminated](LoopSetup setup) {
    auto loop = make_loop(std::move(setup));
    terminated = loop->termination_future();
    return loop;
  };
  EXPECT_THROW(add_loop({.thread_factory = no_thread, .loop_factory = keep_future}), Error);
  EXPECT_THAT(terminated.failure().message(), HasSubstr("no thread was started"));
}

}  // namespace
}  // namespace loopyard::executor_tests
