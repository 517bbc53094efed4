#include <coroutine>

#include "support.hpp"

namespace loopyard::executor_tests {
namespace {

class Coroutines : public ExecutorTest {
 public:
  /// Notes its own destruction, and whether that was on a loop.
  struct Local {
    Local(Journal& to, const char* label) : journal(&to), name(label) {}
    Local(Local&& other) noexcept : journal(std::exchange(other.journal, nullptr)), name(other.name) {}
    ~Local() {
      if (journal != nullptr) journal->add(name + std::string(EventLoop::current() != nullptr ? "" : " off the loop"));
    }
    Journal* journal;
    const char* name;
  };

  /// Spawns a coroutine that waits two calls deep.
  Future<void> spawn_waiter(EventLoop& on, const Future<void>& awaited) {
    return spawn(on, [this, awaited, capture = Local(journal, "closure")]() -> Coroutine<> {
      const Local local(journal, "outer");
      co_await inner(awaited);
    });
  }

  Coroutine<> inner(Future<void> awaited) {
    const Local local(journal, "inner");
    try {
      co_await awaited;
    } catch (...) {
      journal.add("caught");
    }
  }

  ManualLoop& loop = add_stepped_loop();
};

TEST_F(Coroutines, ResumeOnTheLoopThatWaited) {
  EventLoopGroup& group = add_group({.threads = 2});
  const Future<int> sum = spawn(group[0], [&group]() -> Coroutine<int> {
    int total = 0;
    for (int round = 0; round < 2000; ++round) {
      // Whichever loop the future belongs to, or none.
      const std::array promises{group[0].make_promise<int>(), group[1].make_promise<int>(), Promise<int>()};
      const Promise<int>& promise = promises.at(static_cast<std::size_t>(round % 3));
      group[1].execute([promise] { promise.set_success(1); });
      const Future<int> one = promise.future();
      total += co_await one;
      EXPECT_TRUE(group[0].in_event_loop());
    }
    co_return total;
  });
  EXPECT_EQ(settled(sum), 2000);
}

TEST_F(Coroutines, SleepByTheLoopsClockAndLetOtherWorkRun) {
  const Future<void> done = spawn(loop, [this]() -> Coroutine<> {
    loop.execute(journal.adds("task"));
    co_await sleep_for(0s);
    journal.add("yielded");
    co_await sleep_for(1h);
  });
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("task", "yielded"));
  advance(loop, 1h - 1ns);
  EXPECT_FALSE(done.is_done());
  advance(loop, 1ns);
  EXPECT_TRUE(done.is_success());
}

Coroutine<std::unique_ptr<std::string>> shout(const std::string& text, std::unique_ptr<char> mark) {
  co_await sleep_for(0s);
  if (text.empty()) throw std::range_error("nothing to say");
  co_return std::make_unique<std::string>(text + *mark);
}

TEST_F(Coroutines, CallsNestAndPassValuesAndExceptionsUp) {
  const std::string text(100, 'a');
  const auto spawned = spawn(loop, shout, text.c_str(), std::make_unique<char>('!'));
  const auto nested = spawn(loop, [spawned]() -> Coroutine<std::string> {
    const auto first = co_await spawned;
    const auto second = co_await shout(*first, std::make_unique<char>('?'));
    try {
      co_await shout("", nullptr);
    } catch (const std::range_error& error) {
      co_return *second + error.what();
    }
    co_return "";
  });
  EXPECT_EQ(settled(nested), text + "!?nothing to say");
  EXPECT_THROW(settled(spawn(loop, shout, "", nullptr)), std::range_error);
  EXPECT_THROW(settled(spawn(loop, []() -> Coroutine<> { throw Timeout(); })), Timeout);
}

TEST_F(Coroutines, ACallRunsOnlyIfItIsAwaitedAndOnlyOnce) {
  const Future<void> done = spawn(loop, [this]() -> Coroutine<> {
    const Coroutine<> dropped = inner(ready_future());
    Coroutine<> call = inner(ready_future());
    co_await call;
    co_await call;
  });
  EXPECT_THAT(thrown_by<Error>([&] { settled(done); }), HasSubstr("already"));
  EXPECT_THAT(journal.lines(), ElementsAre("inner"));
}

TEST_F(Coroutines, TheClosureLivesUntilTheEndAndDiesBeforeTheFutureIsDone) {
  const Promise<void> promise;
  const Future<void> done = spawn_waiter(loop, promise.future());
  done.add_listener(journal.adds("done"));
  advance(loop);
  promise.set_failure(Timeout());
  EXPECT_THAT(journal.lines(), IsEmpty());
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("caught", "inner", "outer", "closure", "done"));
}

TEST_F(Coroutines, CancellingUnwindsOnTheLoopAndALateCompletionIsHarmless) {
  const Promise<void> promise;
  const Future<void> done = spawn_waiter(loop, promise.future());
  done.add_listener(journal.adds("done"));
  advance(loop);
  EXPECT_TRUE(done.cancel());
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("inner", "outer", "closure", "done"));
  promise.set_success();
  advance(loop);
  EXPECT_EQ(journal.lines().size(), 4U);
}

TEST_F(Coroutines, CancellingOnTheLoopUnwindsAtOnceAndFreesASleepsTimer) {
  const Future<void> sleeper = spawn(loop, [this]() -> Coroutine<> {
    const Local local(journal, "unwound");
    co_await sleep_for(1h);
  });
  advance(loop);
  ASSERT_EQ(loop.stats().timers, 1U);
  loop.execute([&] { journal.add(sleeper.cancel() ? "cancelled" : "refused"); });
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("unwound", "cancelled"));
  EXPECT_EQ(loop.stats().timers, 0U);
}

TEST_F(Coroutines, OneThatIsCancelledWhileItRunsStopsAtItsNextWait) {
  Future<void> self;
  self = spawn(loop, [&]() -> Coroutine<> {
    const Local local(journal, "outer");
    self.cancel();
    co_await inner(ready_future());
    co_await sleep_for(1h);
    journal.add("woke");
  });
  advance(loop);
  EXPECT_THAT(journal.lines(), ElementsAre("inner", "outer"));
}

TEST_F(Coroutines, OneThatNeverStartsIsCancelledOrRejected) {
  EXPECT_TRUE(spawn_waiter(loop, ready_future()).cancel());
  advance(loop);
  const Future<void> unstarted = spawn_waiter(loop, ready_future());
  loop.shutdown_now();
  EXPECT_TRUE(unstarted.is_cancelled());
  EXPECT_THROW(spawn_waiter(loop, ready_future()), RejectedExecution);
  EXPECT_THAT(journal.lines(), ElementsAre("closure", "closure off the loop", "closure off the loop"));
}

TEST_F(Coroutines, AwaitingACancelledFutureCancelsTheWaiter) {
  const Promise<void> promise;
  const Future<void> done = spawn(loop, [awaited = promise.future()]() -> Coroutine<> { co_await awaited; });
  advance(loop);
  promise.future().cancel();
  advance(loop);
  EXPECT_TRUE(done.is_cancelled());
}

TEST_F(Coroutines, ShutdownUnwindsAWaitThatNobodyWillEnd) {
  const Promise<void> promise;
  const Future<void> done = spawn_waiter(add_loop(), promise.future());
  engine = Engine();
  EXPECT_TRUE(done.is_cancelled());
  promise.set_success();
  EXPECT_THAT(journal.lines(), ElementsAre("inner", "outer", "closure"));
}

TEST_F(Coroutines, ShutdownEndsOneThatWouldRetryForEver) {
  const auto stubborn = []() -> Coroutine<> {
    while (true) {
      try {
        co_await sleep_for(1h);
      } catch (...) {
        ADD_FAILURE() << "unwinding ran a catch";
        co_return;
      }
    }
  };
  const Future<void> asleep = spawn(loop, stubborn);
  advance(loop);
  loop.shutdown_gracefully(1h, 1h);
  advance(loop);
  EXPECT_TRUE(asleep.is_cancelled()) << "long before the loop ends";
  const Future<void> too_late = spawn(loop, stubborn);
  loop.shutdown();
  advance(loop);
  EXPECT_TRUE(too_late.is_cancelled());
}

TEST_F(Coroutines, CompletionRacesCancellationAndShutdownSafely) {
  EventLoop* live = &add_loop();
  for (std::size_t round = 1; round <= 500; ++round) {
    const bool shut_down = round % 5 == 0;
    const Promise<void> promise;
    const Future<void> done = spawn_waiter(*live, promise.future());
    catch_up(*live);
    race([&] { promise.set_success(); }, [&] { shut_down ? live->shutdown() : static_cast<void>(done.cancel()); });
    ASSERT_TRUE(done.wait_for(patience));
    shut_down ? static_cast<void>(live = &add_loop()) : catch_up(*live);
    ASSERT_EQ(journal.lines().size(), 3 * round);
  }
  EXPECT_THAT(journal.lines(), Each(::testing::AnyOf("inner", "outer", "closure")));
}

Coroutine<int> descend(int depth, const Future<int>& bottom, std::shared_ptr<int> token) {
  if (depth == 0) co_return co_await bottom;
  co_return 1 + co_await descend(depth - 1, bottom, token);
}

TEST_F(Coroutines, ReadyAwaitsTakeNoQueueTripAndNoStack) {
  const Future<int> sum = spawn(loop, [this]() -> Coroutine<int> {
    loop.execute(journal.adds("task"));
    const Future<int> one = ready_future(1);
    int total = 0;
    for (int round = 0; round < 100'000; ++round) {
      total += co_await one;
      total += co_await descend(0, one, nullptr);
    }
    journal.add("coroutine");
    co_return total;
  });
  advance(loop);
  EXPECT_EQ(sum.get(), 200'000);
  EXPECT_THAT(journal.lines(), ElementsAre("coroutine", "task"));
}

TEST_F(Coroutines, DeepCallsReturnAndUnwindWithoutTheStack) {
  const Promise<int> bottom;
  const auto token = std::make_shared<int>();
  const Future<int> returns = spawn(loop, descend, 100'000, bottom.future(), token);
  const Future<int> unwinds = spawn(loop, descend, 100'000, bottom.future(), token);
  advance(loop);
  ASSERT_GT(token.use_count(), 200'000);
  unwinds.cancel();
  bottom.set_success(0);
  advance(loop);
  EXPECT_EQ(returns.get(), 100'000);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Coroutines, ALongLineOfWaitersWakesWithoutTheStack) {
  const std::vector<Promise<int>> links(20'001);
  for (std::size_t link = 1; link < links.size(); ++link) {
    spawn(loop, [before = links[link - 1].future(), own = links[link]]() -> Coroutine<> {
      own.set_success(1 + co_await before);
    });
  }
  advance(loop);
  links.front().set_success(0);
  advance(loop);
  EXPECT_EQ(links.back().future().get(), 20'000);
}

/// The least that another library's coroutine type can be.
struct Detached {
  struct promise_type {
    static Detached get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
};

Detached report_loop(Future<void> awaited, Promise<EventLoop*> resumed_on) {
  co_await awaited;
  resumed_on.set_success(EventLoop::current());
}

TEST_F(Coroutines, OtherLibrariesCoroutinesCanAwaitAFuture) {
  EventLoopGroup& group = add_group({.threads = 2});
  const Promise<void> promise = group[1].make_promise();
  const std::array<Promise<EventLoop*>, 2> resumed_on;
  run_on(group[0], [&] { report_loop(promise.future(), resumed_on[0]); });
  report_loop(promise.future(), resumed_on[1]);
  promise.set_success();
  EXPECT_EQ(settled(resumed_on[0].future()), &group[0]);
  EXPECT_EQ(settled(resumed_on[1].future()), &group[1]);
}

}  // namespace
}  // namespace loopyard::executor_tests
