#include <pthread.h>
#include <sched.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "support.hpp"
#include "support/host.hpp"

namespace loopyard::executor_tests {
namespace {

using Groups = ExecutorTest;

std::vector<std::size_t> next_indexes(EventExecutor& executor, int count) {
  std::vector<std::size_t> indexes;
  while (count-- > 0) indexes.push_back(executor.next().index());
  return indexes;
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  EXPECT_EQ(::sched_getaffinity(0, sizeof set, &set), 0);
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

TEST_F(Groups, NextRotatesFromTheFirstLoopAndALoopsNextIsItself) {
  EventLoopGroup& three = add_group({.threads = 3});
  EventLoopGroup& four = add_group({.threads = 4});
  EXPECT_EQ(three.chooser_name(), "round_robin");
  EXPECT_EQ(four.chooser_name(), "power_of_two");
  EXPECT_THAT(next_indexes(three, 5), ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(next_indexes(four, 5), ElementsAre(0, 1, 2, 3, 0));
  EXPECT_THAT(next_indexes(four[2], 2), ElementsAre(2, 2));

  std::array<std::atomic<int>, 3> times{};
  const auto choose = [&] {
    for (const std::size_t index : next_indexes(three, 15'000)) ++times.at(index);
  };
  race(choose, choose);
  for (const auto& count : times) EXPECT_EQ(count, 10'000);
}

TEST_F(Groups, LoopsKnowTheirPlaceAndHaveNamedThreadsOfTheirOwn) {
  EventLoopGroup& group = engine.add_group("workers", {.threads = 2});
  for (EventLoop& loop : group) {
    EXPECT_EQ(&loop.group()[loop.index()], &loop);
    run_on(loop, [&] {
      std::array<char, 16> name{};
      ::pthread_getname_np(::pthread_self(), name.data(), name.size());
      journal.add(name.data());
      EXPECT_EQ(EventLoop::current(), &loop);
      EXPECT_TRUE(loop.in_event_loop() && group.in_event_loop());
      EXPECT_FALSE(group[1 - loop.index()].in_event_loop());
    });
  }
  EXPECT_THAT(journal.lines(), ElementsAre("workers-1", "workers-2"));
  EXPECT_FALSE(group.in_event_loop());
  EXPECT_FALSE(run_on(add_loop(), [&] { return group.in_event_loop(); }));
  EXPECT_THAT(thrown_by<std::out_of_range>([&] { return &group[7]; }), HasSubstr("7"));
}

// The environment belongs to the whole process, so this runs in another.
TEST(GroupsDeathTest, TheDefaultSizeFollowsAffinityUnlessTheEnvironmentSetsIt) {
  const auto check = [] {
    const auto count_for = [](const char* value) {
      ::setenv("LOOPYARD_EVENT_LOOP_THREADS", value, 1);
      return default_thread_count();
    };
    ::unsetenv("LOOPYARD_EVENT_LOOP_THREADS");
    std::cerr << (default_thread_count() <= 2 * std::ssize(allowed_cpus()) ? "fits" : "too many");
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(allowed_cpus().front()), &one);
    ::sched_setaffinity(0, sizeof one, &one);
    std::cerr << " " << default_thread_count() << " " << count_for("0") << " " << count_for("5");
    std::cerr << " " << Engine().add_group("default").size();
    std::cerr << " " << thrown_by<Error>([&] { return count_for("4x"); });
    std::_Exit(0);
  };
  EXPECT_EXIT(check(), ::testing::ExitedWithCode(0), "fits 2 1 5 5 .*4x");
}

TEST(Cgroups, TheTightestQuotaAndMemoryLimitOnTheWayCountInEitherVersion) {
  const auto mounts = std::filesystem::temp_directory_path() / ("loopyard-cgroups-" + std::to_string(::getpid()));
  const auto put = [&](const char* file, const char* text) {
    std::filesystem::create_directories((mounts / file).parent_path());
    std::ofstream(mounts / file) << text << '\n';
  };
  const auto quota_for = [&](const char* memberships) {
    put("memberships", memberships);
    return detail::cgroup_quota(mounts / "memberships", mounts);
  };
  put("pod/cpu.max", "150000 100000");
  put("pod/loose/cpu.max", "400000 100000");
  put("pod/tight/cpu.max", "25000 50000");
  put("free/cpu.max", "max 100000");
  put("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  put("cpu,cpuacct/cpu.cfs_period_us", "100000");
  put("cpu,cpuacct/job/cpu.cfs_quota_us", "300000");
  put("cpu,cpuacct/job/cpu.cfs_period_us", "100000");

  const auto memory_for = [&](const char* memberships) {
    put("memberships", memberships);
    return detail::cgroup_memory(mounts / "memberships", mounts);
  };
  put("pod/memory.max", "268435456");
  put("pod/loose/memory.max", "max");
  put("memory/job/memory.limit_in_bytes", "1048576");

  EXPECT_EQ(memory_for("0::/pod/loose"), 268435456);
  EXPECT_EQ(memory_for("0::/free"), HUGE_VAL);
  EXPECT_EQ(memory_for("5:memory:/job"), 1048576);
  EXPECT_EQ(quota_for("0::/pod/loose"), 1.5);
  EXPECT_EQ(quota_for("0::/pod/tight"), 0.5);
  EXPECT_EQ(quota_for("0::/free"), HUGE_VAL);
  EXPECT_EQ(quota_for("5:memory:/job\n4:cpu,cpuacct:/job"), 3);
  EXPECT_EQ(quota_for("4:cpu,cpuacct:/"), HUGE_VAL);
  put("cpu.max", "200000 100000");  // a container sees its own cgroup as the root
  EXPECT_EQ(quota_for("0::/not/mounted/here"), 2);
  std::filesystem::remove_all(mounts);
}

TEST_F(Groups, ABadOptionIsRefusedByItsValue) {
  const auto refusal = [this](const GroupOptions& options) {
    return thrown_by<std::exception>([&] { return &add_group(options); });
  };
  EXPECT_THAT(refusal({.threads = -3}), HasSubstr("-3"));
  EXPECT_THAT(refusal({.threads = 0, .transport = no_transport}), HasSubstr("threads"));
  EXPECT_THAT(refusal({.threads = 1, .io_ratio = 101}), HasSubstr("101"));
  EXPECT_THAT(refusal({.threads = 1, .io_ratio = 0}), HasSubstr("io_ratio"));
  EXPECT_THAT(refusal({.threads = 1, .max_pending_tasks = -9}), HasSubstr("-9"));
  EXPECT_THAT(refusal({.threads = 1, .cpus = {-4}}), HasSubstr("-4"));
  EXPECT_THAT(refusal({.threads = 1, .cpus = {100'000}}), HasSubstr("100000"));
  EXPECT_THAT(refusal({.threads = 3, .chooser = "power_of_two"}), HasSubstr("round_robin"));
  EXPECT_THAT(engine.groups(), IsEmpty());
  EXPECT_THAT(thrown_by([] { return SelectStrategy("spin"); }), AllOf(HasSubstr("spin"), HasSubstr("busy_wait")));
  EXPECT_THAT(thrown_by([] { return backoff(-2, 1ms); }), HasSubstr("-2"));
  EXPECT_THAT(thrown_by([&] { add_loop().set_io_ratio(-8); }), HasSubstr("-8"));
}

/// Makes threads, counts those that are running, and fails to make the one at `fail_at`.
ThreadFactory counted_threads(std::atomic<int>& running, std::size_t fail_at) {
  return [&running, fail_at](const ThreadSetup& setup, Task body) {
    if (setup.index == fail_at) throw std::runtime_error("no thread for " + setup.name);
    ++running;
    return std::thread([&running, body = std::move(body)]() mutable {
      body();
      --running;
    });
  };
}

TEST_F(Groups, ThreadsComeFromTheFactoryAtOnceAndAreJoined) {
  std::atomic<int> running = 0;
  add_group({.threads = 3, .thread_factory = counted_threads(running, 99)});
  EXPECT_EQ(running, 3);
  engine = Engine();
  EXPECT_EQ(running, 0);
}

TEST_F(Groups, AnyFactoryThatFailsUndoesTheWholeGroupAndGivesTheCause) {
  std::atomic<int> running = 0;
  const auto failure = [&](GroupOptions options, std::size_t fail_at = 99) {
    options.threads = 3;
    options.thread_factory = counted_threads(running, fail_at);
    std::string message = thrown_by<std::exception>([&] { return &engine.add_group("workers", options); });
    EXPECT_EQ(running, 0) << message;
    return message;
  };
  const auto third_loop_fails = [](LoopSetup setup) {
    if (setup.index == 2) throw std::runtime_error("no loop");
    return make_loop(std::move(setup));
  };
  EXPECT_THAT(failure({}, 2), HasSubstr("no thread for workers-3"));
  EXPECT_THAT(failure({.loop_factory = third_loop_fails}), HasSubstr("no loop"));
  EXPECT_THAT(failure({.chooser_factory = [](auto&) -> std::unique_ptr<Chooser> { throw Error("no chooser"); }}),
              HasSubstr("no chooser"));
  EXPECT_THAT(failure({.loop_factory = [](const auto&) { return nullptr; }}), HasSubstr("factory"));
  EXPECT_THAT(failure({.chooser_factory = [](auto&) { return nullptr; }}), HasSubstr("factory"));
  EXPECT_THAT(failure({.task_queue_factory = [](auto) { return nullptr; }}), HasSubstr("factory"));
  EXPECT_EQ(engine.add_group("workers", {.threads = 1}).size(), 1U);
}

TEST_F(Groups, LoopsCanRunOnTheProgramsOwnExecutor) {
  EventLoopGroup& pool = add_group({.threads = 2, .transport = no_transport});
  const std::set threads{run_on(pool[0], ::gettid), run_on(pool[1], ::gettid)};
  {
    Engine guest;
    EventLoopGroup& group = guest.add_group("guest", {.threads = 2, .executor = &pool});
    EXPECT_EQ((std::set{run_on(group[0], ::gettid), run_on(group[1], ::gettid)}), threads);
    EXPECT_EQ(run_on(group[1], EventLoop::current), &group[1]);
  }
  EXPECT_EQ(run_on(pool[0], EventLoop::current), &pool[0]) << "the thread is its owner's again";
}

TEST_F(Groups, LoopsArePinnedToTheProcessorsGivenInTurn) {
  const std::vector<int> cpus{allowed_cpus().back(), allowed_cpus().front()};
  for (EventLoop& loop : add_group({.threads = 3, .cpus = cpus})) {
    EXPECT_THAT(run_on(loop, allowed_cpus), ElementsAre(cpus[loop.index() % 2]));
  }
}

TEST_F(Groups, ALoopFactorySeesTheOptionsAndMayChangeThemForOneLoop) {
  const auto factory = [this](LoopSetup setup) {
    journal.add(setup.name + " " + std::to_string(setup.io_ratio) + " " + std::to_string(setup.rebuild_threshold));
    if (setup.index == 1) setup.io_ratio = 90;
    return make_loop(std::move(setup));
  };
  EventLoopGroup& group =
      engine.add_group("made", {.threads = 2, .io_ratio = 30, .rebuild_threshold = 8, .loop_factory = factory});
  EXPECT_THAT(journal.lines(), ElementsAre("made-1 30 8", "made-2 30 8"));
  EXPECT_THAT((std::array{group[0].io_ratio(), group[1].io_ratio()}), ElementsAre(30, 90));
  group.set_io_ratio(100);
  EXPECT_THAT((std::array{group[0].io_ratio(), group[1].io_ratio()}), ElementsAre(100, 100));
}

TEST_F(Groups, AChooserFromAFactoryGetsTheHintAndItsMistakesAreSurvived) {
  struct ByKey final : Chooser {
    std::size_t choose(const Loops& /*loops*/, const Hint& hint) noexcept override { return *hint.key; }
  };
  const auto factory = [](const ChooserSetup& setup) {
    EXPECT_EQ(setup.loop_count, 3U);
    return std::make_unique<ByKey>();
  };
  EventLoopGroup& group = add_group({.threads = 3, .chooser_factory = factory});
  EXPECT_EQ(group.chooser_name(), "custom");
  EXPECT_EQ(group.next({.key = 2}).index(), 2U);
  EXPECT_LT(group.next({.key = 77}).index(), 3U);
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("77")));
}

TEST_F(Groups, ChoosersSeeLiveFigures) {
  EventLoopGroup& group = add_group({.threads = 2, .chooser = "least_busy", .clock = clock});
  const Hold hold(group[0]);
  for (int task = 0; task < 10; ++task) group[0].execute([] {});
  EXPECT_THAT(next_indexes(group, 20), Each(1));
}

TEST_F(Groups, AQueueFromAFactoryCarriesTheTasksAndTheLoopKeepsTheBound) {
  struct LockedQueue final : TaskQueue {
    explicit LockedQueue(std::atomic<int>& counter) : pushes(counter) {}
    void push(Task task) noexcept override {
      const std::lock_guard lock(mutex);
      tasks.push_back(std::move(task));
      ++pushes;
    }
    Task pop() noexcept override {
      const std::lock_guard lock(mutex);
      if (tasks.empty()) return {};
      Task task = std::move(tasks.front());
      tasks.pop_front();
      return task;
    }
    std::atomic<int>& pushes;
    std::mutex mutex;
    std::deque<Task> tasks;
  };
  std::atomic<int> pushes = 0;
  const auto factory = [&](std::size_t bound) {
    EXPECT_EQ(bound, 20U);
    return std::make_unique<LockedQueue>(pushes);
  };
  EventLoop& loop = add_loop({.max_pending_tasks = 20, .task_queue_factory = factory});
  for (int round = 0; round < 2000; ++round) ASSERT_EQ(run_on(loop, [round] { return round; }), round);
  EXPECT_GE(pushes, 2000);

  const Hold hold(loop);
  for (int task = 0; task < 20; ++task) loop.execute([] {});
  EXPECT_THROW(loop.execute([] {}), RejectedExecution);
  EXPECT_EQ(loop.shutdown_now().size(), 20U);
  hold.release();
  engine = Engine();
}

TEST_F(Groups, OneWithNoTransportRunsTasksAndTimersButWatchesNothing) {
  EventLoopGroup& group = add_group({.threads = 2, .transport = no_transport});
  EXPECT_EQ(group.transport_name(), "none");
  const Hold blocked(group[0]);
  EXPECT_EQ(settled(group[1].schedule([] { return 5; }, 1ms)), 5);
  const Future<Watch> watch = group[1].watch(sockets.ends[0], {.readable = true}, [](Readiness /*ready*/) {});
  ASSERT_TRUE(watch.wait_for(patience));
  EXPECT_EQ(watch.failure().code(), Errc::wrong_transport);
}

TEST_F(Groups, AManualLoopRunsOnlyWhenItsOwnerDrivesIt) {
  ManualLoop& loop = engine.add_manual_loop("manual");
  EXPECT_FALSE(loop.run_once(1ms));
  const Future<int> thread = loop.submit(::gettid);
  EXPECT_FALSE(thread.is_done());
  EXPECT_TRUE(loop.run_once(patience));
  EXPECT_EQ(thread.get(), ::gettid());
  EXPECT_EQ(EventLoop::current(), nullptr);

  EXPECT_EQ(settled(loop.schedule(EventLoop::current, 1ms)), &loop) << "waiting drives it too";
  const auto drive = [&] {
    // A turn can see a task's place in the queue before the task is in it.
    while (journal.lines().empty()) ASSERT_TRUE(loop.run_once(forever));
  };
  race(drive, [&] { loop.execute(journal.adds("woken")); });
  EXPECT_THAT(journal.lines(), ElementsAre("woken"));
  settled(loop.shutdown_gracefully(0s));
  EXPECT_FALSE(loop.run_once(forever));
}

TEST_F(Groups, AManualLoopRefusesAnotherDriverAndReentry) {
  ManualLoop& loop = engine.add_manual_loop("manual");
  std::jthread([&] { EXPECT_THROW(loop.run_once(0s), Error); }).join();
  EXPECT_THROW(run_on(loop, [&] { return loop.run_once(0s); }), Error);
}

}  // namespace
}  // namespace loopyard::executor_tests
