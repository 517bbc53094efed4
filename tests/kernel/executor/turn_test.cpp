#include <pthread.h>

#include <csignal>

#include "heap.hpp"
#include "support.hpp"

extern "C" [[gnu::weak]] void __asan_init();  // NOLINT(*-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_init();  // NOLINT(*-identifier-naming)

namespace loopyard::executor_tests {
namespace {

using Turn = ExecutorTest;

TEST_F(Turn, DoesIoThenTasksThenTailTasks) {
  ManualLoop& loop = add_stepped_loop();
  watch_sockets(loop, journal.adds("I/O"));
  loop.execute_after_turn(journal.adds("tail"));
  loop.execute(journal.adds("task"));
  sockets.put();
  loop.run_once(0s);
  EXPECT_THAT(journal.lines(), ElementsAre("I/O", "task", "tail"));
  EXPECT_FALSE(loop.run_once(0s));
}

TEST_F(Turn, TheStrategySeesTheLoopsStateAndMaySkipThePoll) {
  const auto choice = std::make_shared<Select>(Select::poll);
  const auto seen = std::make_shared<SelectState>();
  ManualLoop& loop = add_stepped_loop({.select_strategy = [=](const SelectState& state) {
    *seen = state;
    return *choice;
  }});
  watch_sockets(loop, journal.adds("I/O"));
  advance(loop);
  clock->advance(3s);
  EXPECT_FALSE(loop.run_once(forever)) << "a poll does not wait";
  EXPECT_FALSE(loop.run_once(forever));
  EXPECT_FALSE(seen->has_tasks);
  EXPECT_EQ(seen->idle_for, 3s);

  *choice = Select::skip;
  sockets.put();
  loop.execute(journal.adds("task"));
  loop.run_once(forever);
  EXPECT_TRUE(seen->has_tasks);
  EXPECT_THAT(journal.lines(), ElementsAre("task"));

  *choice = Select::block;
  loop.run_once(forever);
  loop.execute(journal.adds("a waiting task stops the block"));
  loop.run_once(forever);
  EXPECT_THAT(journal.lines(), ElementsAre("task", "I/O", "a waiting task stops the block"));
}

TEST_F(Turn, BusyWaitNeverSleepsAndAdaptiveDoesAfterItsSpin) {
  EventLoop& loop = add_loop({.select_strategy = "busy_wait", .clock = clock});
  const auto spins = [&loop] {
    catch_up(loop);
    const LoopStats before = loop.stats();
    const bool turned = eventually([&] { return loop.stats().turns > before.turns + 100; });
    catch_up(loop);
    return turned && loop.stats().wake_ups == before.wake_ups;
  };
  EXPECT_TRUE(spins());
  loop.group().set_select_strategy(SelectStrategy::block());
  wait_until_asleep(loop);
  loop.group().set_select_strategy(SelectStrategy::adaptive(1s));
  EXPECT_TRUE(spins()) << "the clock stands still";
  wait_until_asleep(add_loop({.select_strategy = "adaptive"}));
}

TEST_F(Turn, AStrategyThatThrowsDoesNotStopTheLoop) {
  EventLoop& loop = add_loop({.select_strategy = [](const SelectState&) -> Select { throw Error("boom"); }});
  wait_until_asleep(loop);
  EXPECT_THAT(log.lines(), Contains(HasSubstr("boom")));
}

TEST_F(Turn, TasksGetTheirShareOfTheTimeUnderASmallCap) {
  ManualLoop& loop = add_stepped_loop();
  watch_sockets(loop, [this] { clock->advance(400us); });
  const auto tasks_in_a_turn = [&](int ratio, bool with_io, Duration each, int queued = 3000) {
    loop.set_io_ratio(ratio);
    int ran = 0;
    for (int task = 0; task < queued; ++task) {
      loop.execute([&] {
        ++ran;
        clock->advance(each);
      });
    }
    if (with_io) sockets.put();
    loop.run_once(0s);
    const int in_first_turn = ran;
    advance(loop);
    return in_first_turn;
  };
  const auto about = [](int tasks) { return AllOf(Ge(tasks), Le(tasks + 64)); };
  EXPECT_THAT(tasks_in_a_turn(50, true, 1us), about(400));
  EXPECT_THAT(tasks_in_a_turn(80, true, 1us), about(100));
  EXPECT_THAT(tasks_in_a_turn(25, true, 1us), about(1200));
  EXPECT_THAT(tasks_in_a_turn(1, true, 1us), about(2000)) << "the cap";
  EXPECT_THAT(tasks_in_a_turn(100, false, 1us), about(2000)) << "the cap";
  EXPECT_EQ(tasks_in_a_turn(100, false, 1us, 1500), 1500);
  EXPECT_EQ(tasks_in_a_turn(50, false, 1us), 64);
  EXPECT_THAT(tasks_in_a_turn(50, false, 10ns), about(1000)) << "the least share";
  EXPECT_EQ(tasks_in_a_turn(50, true, 0us), 64) << "the clock stands still";
}

TEST_F(Turn, NothingThatRenewsItselfStarvesIoTimersTasksOrShutdown) {
  struct Renews {
    void operator()() const {
      if (loop.is_shutdown()) return;
      if (way == 0) loop.execute(*this);
      if (way == 1) loop.execute_after_turn(*this);
      if (way == 2) loop.schedule(*this, 0s);
      if (way == 3) loop.schedule_at_fixed_rate([] {}, 0s, 1ns);
      if (way != 4) return;
      const Promise<void> promise = loop.make_promise();
      promise.future().add_listener(*this);
      promise.set_success();
    }
    EventLoop& loop;
    int way;
  };
  for (int round = 0; round < 10; ++round) {
    SCOPED_TRACE(round);
    EventLoop& loop = add_loop({.io_ratio = round < 5 ? 50 : 100});
    const Promise<void> read;
    watch_sockets(loop, [read] { read.set_success(); });
    run_on(loop, Renews{loop, round % 5});
    const Future<void> timer = loop.schedule([] {}, 1us);
    sockets.put();
    settled(read.future());
    settled(timer);
    catch_up(loop);
    settled(loop.shutdown_gracefully(1ms, 5ms));
  }
}

TEST_F(Turn, ATaskPostedJustAsTheLoopFallsAsleepWakesIt) {
  for (const std::string& transport : ways_to_sleep()) {
    EventLoop& loop = add_loop({.transport = transport});
    std::atomic<int> ran = 0;
    for (int round = 1; round <= 5000; ++round) {
      const auto task = [&ran] { ++ran; };
      round % 4 == 0 ? static_cast<void>(loop.schedule(task, 0s)) : loop.execute(task);
      ASSERT_TRUE(eventually([&] { return ran == round; })) << transport;
      for (int spin = 0; spin < round % 200 && ran == round; ++spin) continue;
    }
    EXPECT_GT(loop.stats().wake_ups, 0U) << "the loop never slept";
  }
}

TEST_F(Turn, ALoopThatIsAwakeIsNotSignalled) {
  EventLoop& loop = add_loop();
  const Hold hold(loop);
  const auto before = loop.stats().wake_ups;
  for (int task = 0; task < 100; ++task) loop.execute([&loop] { loop.execute([] {}); });
  const Future<Future<std::uint64_t>> after =
      loop.submit([&loop] { return loop.submit([&loop] { return loop.stats().wake_ups; }); });
  hold.release();
  EXPECT_EQ(settled(settled(after)), before);
}

TEST_F(Turn, ATimerWakesTheLoopOnlyIfItIsTheEarliest) {
  EventLoop& loop = add_loop();
  loop.schedule([] {}, 1h);
  wait_until_asleep(loop);
  const auto before = loop.stats().wake_ups;
  loop.schedule([] {}, 2h);
  EXPECT_EQ(loop.stats().wake_ups, before);
  settled(loop.schedule([] {}, 1ns));
  EXPECT_EQ(loop.stats().wake_ups, before + 1);
}

TEST_F(Turn, AnIdleLoopHasNoTick) {
  std::vector<std::pair<EventLoop*, std::uint64_t>> idle;
  for (const std::string& transport : ways_to_sleep()) {
    EventLoop& loop = add_loop({.transport = transport});
    wait_until_asleep(loop);
    idle.emplace_back(&loop, loop.stats().turns);
  }
  settled(add_loop().schedule([] {}, 1200ms));
  for (const auto& [loop, before] : idle) EXPECT_EQ(loop->stats().turns, before) << loop->group().transport_name();
}

TEST_F(Turn, AProducerNeverSignalsADescriptorThatTheLoopHasGivenUp) {
  const std::vector<std::string> transports = ways_to_sleep();
  for (std::size_t round = 0; round < 25 * transports.size(); ++round) {
    const std::string& transport = transports[round % transports.size()];
    auto doomed = std::make_unique<Engine>(EngineOptions{.plugin_paths = testing::plugin_paths()});
    EventLoop& loop = doomed->add_group("doomed", {.threads = 1, .transport = transport})[0];
    std::vector<Promise<void>> promises;
    for (int count = 0; count < 200; ++count) promises.emplace_back(loop.make_promise()).future().add_listener([] {});
    std::deque<SocketPair> heirs;  // they take the numbers that were freed, and show a write to either end
    std::atomic<bool> has_heirs = false;
    race(
        [&] {
          doomed.reset();
          heirs.resize(4);
          has_heirs.store(true, std::memory_order_relaxed);
        },
        [&] {
          for (const Promise<void>& promise : promises) {
            promise.set_success();
            // On a busy machine each yield can cost a time slice.
            if (!has_heirs.load(std::memory_order_relaxed)) std::this_thread::yield();
          }
        });
    for (const SocketPair& heir : heirs) ASSERT_FALSE(heir.take(0) || heir.take(1)) << transport;
  }
}

TEST_F(Turn, SignalsDoNotRestartTheWaitForATimer) {
  const auto previous = std::signal(SIGUSR1, [](int /*signal*/) {});
  for (const std::string& transport : ways_to_sleep()) {
    EventLoop& loop = add_loop({.transport = transport});
    const pthread_t thread = run_on(loop, ::pthread_self);
    const Future<void> timer = loop.schedule([] {}, 50ms);
    EXPECT_TRUE(eventually([&] { return ::pthread_kill(thread, SIGUSR1) == 0 && timer.wait_for(20us); })) << transport;
    EXPECT_EQ(loop.stats().hand_overs, 0U) << "an interruption is no fault of the transport";
  }
  engine = Engine();
  std::signal(SIGUSR1, previous);
}

long heap_in_use() { return static_cast<long>(common::heap_in_use()); }

/// The queue maps its pages, which the allocator does not see.
long mapped_bytes() {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * ::getpagesize();
}

/// So do futures and timers, except under the address sanitizer, whose own mappings never shrink.
long memory_in_use() { return __asan_init != nullptr ? heap_in_use() : mapped_bytes(); }

TEST_F(Turn, ASmallTaskAllocatesNothing) {
  if (__tsan_init != nullptr) GTEST_SKIP() << "the thread sanitizer's own mappings would be counted";
  ManualLoop& loop = add_stepped_loop();
  const auto growth = [&](auto capture) {
    const long before = memory_in_use();
    for (int task = 0; task < 20000; ++task) loop.execute([capture] { static_cast<void>(capture); });
    const long grown = memory_in_use() - before;
    advance(loop);
    return grown;
  };
  const std::array<char, Task::inline_bytes> small{};
  for (int warm_up = 0; warm_up < 2; ++warm_up) growth(small);
  for (int round = 0; round < 5; ++round) ASSERT_EQ(growth(small), 0) << round;
  EXPECT_GT(growth(std::array<char, Task::inline_bytes + 1>{}), 0) << "the measure sees nothing";
}

TEST_F(Turn, TheMemoryOfABurstIsGivenBack) {
  if (__tsan_init != nullptr) GTEST_SKIP() << "the thread sanitizer's own mappings would be counted";
  ManualLoop& loop = add_stepped_loop();
  const auto idle = [&] {
    for (int second = 0; second < 4; ++second) advance(loop, 1s);
  };
  for (int task = 0; task < 100'000; ++task) loop.execute([] {});
  advance(loop);
  const long mapped_at_the_peak = mapped_bytes();
  idle();
  EXPECT_GT(mapped_at_the_peak - mapped_bytes(), 100'000 * static_cast<long>(sizeof(Task)));

  const long heap_before = heap_in_use();
  const long before = memory_in_use();
  for (int timer = 0; timer < 100'000; ++timer) loop.schedule([] {}, 1ms);
  const long at_the_peak = memory_in_use();
  ASSERT_GT(at_the_peak - before, 5'000'000);
  idle();
  EXPECT_GT(at_the_peak - memory_in_use(), 5'000'000);
  EXPECT_LT(heap_in_use() - heap_before, 500'000);
}

}  // namespace
}  // namespace loopyard::executor_tests
