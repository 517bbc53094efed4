#pragma once

// The executor cases, written once. What every program is to the runner:
//
//   bench-NAME-tasks CASE COUNT [--producers N] [--strategy NAME]
//
// For each line on its standard input it runs the case once and prints the nanoseconds that one operation took.
//
// A contender is an adapter that starts one loop thread, and `main` is `return bench::tasks_main<Adapter>(argc, argv)`:
//
//   explicit Adapter(const TaskArguments&);
//   using Timer = ...;                            Default-constructible. Never moved, and used again once it is over.
//   void execute(Task task);                      [any thread]
//   void schedule(Timer&, Task& task, Delay);     [loop] `task` outlives the timer.
//   void cancel(Timer&);                          [loop]
//
// The rest is optional, and a case that needs what is missing is reported as unsupported:
//
//   Future submit(Task task);                     [caller] The future has `get()`.
//   void submit(Task task, Listener listener);    [caller] The loop calls `listener(result)`.
//   const void* next();                           [caller] The address of the next loop in a group of four.
//   void chain_steps(std::size_t count, Task);    [caller] On the loop, chains `count` calls of the task to promises,
//                                                 a hundred to each, and completes them.
//   void await_steps(std::size_t count, Task);    [caller] A coroutine on the loop that, `count` times, awaits a trip
//                                                 through the task queue and then calls the task.

#include <sched.h>
#include <semaphore.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "common/program.hpp"

namespace bench {

using Delay = std::chrono::milliseconds;

struct TaskArguments {
  std::string name;
  std::size_t count;
  std::size_t producers;
  std::string strategy;  ///< Empty for the default. Peers have no choice.
};

/// Counts what the loop ran, on cache lines that no producer touches, and wakes the caller at the goal.
class alignas(128) Tally {
 public:
  Tally() { sem_init(&reached_, 0, 0); }

  void expect(std::size_t goal) { left_ = goal; }

  /// [loop] Returns whether more is expected.
  bool add(std::size_t amount = 1) {
    left_ -= amount;
    if (left_ != 0) return true;
    sem_post(&reached_);
    return false;
  }

  void wait() {
    timespec deadline{};
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += 100;
    checked(sem_clockwait(&reached_, CLOCK_MONOTONIC, &deadline), "waiting for the loop to run every task");
  }

  /// Call when the loop has nothing left to do.
  void verify() const {
    if (left_ != 0) throw std::runtime_error("a task ran twice, or ran after it was cancelled");
  }

 private:
  std::size_t left_ = 0;
  sem_t reached_{};
};

template <typename Adapter>
class Cases {
 public:
  explicit Cases(const TaskArguments& arguments)
      : arguments_(arguments), count_(arguments.count), adapter_(arguments), timers_(uses_timers() ? count_ + 1 : 0) {
    std::minstd_rand random;
    const bool cancelled = arguments.name == "cancel";
    std::uniform_int_distribution<Delay::rep> delay(cancelled ? 1000 : 0, cancelled ? 60000 : 9);
    while (delays_.size() + 1 < timers_.size()) delays_.emplace_back(delay(random));
    pin_threads();
  }

  double nanoseconds_an_operation() {
    const auto start = std::chrono::steady_clock::now();
    run(arguments_.name);
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    on_loop([] {});
    tally_.verify();
    return elapsed.count() / static_cast<double>(count_);
  }

 private:
  struct Tick {
    Tally* tally;
    void operator()() const { tally->add(); }
  };

  struct LargeTick {
    Tally* tally;
    std::array<std::size_t, 31> words;
    void operator()() const { tally->add(words.back() - words.front()); }
  };

  struct Repost {
    Cases* cases;
    void operator()() const {
      if (cases->tally_.add()) cases->adapter_.execute(*this);
    }
  };

  struct Answer {
    std::size_t value;
    std::size_t operator()() const { return value; }
  };

  struct Listener {
    Tally* tally;
    void operator()(std::size_t result) const { tally->add(result); }
  };

  void run(const std::string& name) {
    if (name == "submit") return submit_and_get();
    if (name == "next") return choose_loops();
    tally_.expect(name == "cancel" ? 1 : count_);
    if (name == "execute") {
      produce([this](std::size_t) { adapter_.execute(Tick{&tally_}); });
    } else if (name == "large") {
      produce([this](std::size_t serial) { execute_large(serial); });
    } else if (name == "repost") {
      adapter_.execute(Repost{this});
    } else if (name == "fire") {
      adapter_.execute([this] { arm_timers(); });
    } else if (name == "cancel") {
      adapter_.execute([this] { arm_and_cancel_timers(); });
    } else if (name == "listener") {
      submit_with_listeners();
    } else if (name == "then") {
      chain_steps();
    } else if (name == "await") {
      await_steps();
    } else {
      throw std::invalid_argument(
          "expected execute, large, repost, fire, cancel, submit, listener, then, next or await");
    }
    tally_.wait();
  }

  /// Shares the count between the producers, of which the caller is the first.
  template <typename Post>
  void produce(Post post) {
    const auto share = [post, count = count_, step = arguments_.producers](std::size_t first) {
      for (std::size_t serial = first; serial < count; serial += step) post(serial);
    };
    std::vector<std::jthread> others;
    for (std::size_t first = 1; first < arguments_.producers; ++first) others.emplace_back(share, first);
    share(0);
  }

  void execute_large(std::size_t serial) {
    LargeTick task{&tally_, {serial}};
    task.words.back() = serial + 1;
    adapter_.execute(task);
  }

  void arm_timers() {
    for (std::size_t i = 0; i < count_; ++i) adapter_.schedule(timers_[i], tick_, delays_[i]);
  }

  void arm_and_cancel_timers() {
    arm_timers();
    for (std::size_t i = 0; i < count_; ++i) adapter_.cancel(timers_[i]);
    adapter_.schedule(timers_.back(), tick_, Delay{0});  // Ends the case after any clean-up that cancelling put off.
  }

  void submit_and_get() {
    if constexpr (requires { adapter_.submit(Answer{}); }) {
      for (std::size_t i = 0; i < count_; ++i) {
        if (adapter_.submit(Answer{i}).get() != i) throw std::runtime_error("a future holds the wrong result");
      }
    } else {
      throw Unsupported("it has no futures");
    }
  }

  void submit_with_listeners() {
    if constexpr (requires { adapter_.submit(Answer{}, Listener{}); }) {
      produce([this](std::size_t) { adapter_.submit(Answer{1}, Listener{&tally_}); });
    } else {
      throw Unsupported("it has no listeners");
    }
  }

  void choose_loops() {
    if constexpr (requires { adapter_.next(); }) {
      const void* previous = nullptr;
      for (std::size_t i = 0; i < count_; ++i) {
        const void* chosen = adapter_.next();
        if (chosen == previous) throw std::runtime_error("next() chose one loop twice running");
        previous = chosen;
      }
    } else {
      throw Unsupported("it has no groups");
    }
  }

  void chain_steps() {
    if constexpr (requires { adapter_.chain_steps(count_, tick_); }) {
      adapter_.chain_steps(count_, tick_);
    } else {
      throw Unsupported("it has no `then`");
    }
  }

  void await_steps() {
    if constexpr (requires { adapter_.await_steps(count_, tick_); }) {
      adapter_.await_steps(count_, tick_);
    } else {
      throw Unsupported("it has no coroutines");
    }
  }

  /// Gives the loop the first allowed CPU, and the caller and its producers the others.
  void pin_threads() {
    cpu_set_t others;
    checked(sched_getaffinity(0, sizeof others, &others), "sched_getaffinity");
    if (CPU_COUNT(&others) < 2) throw std::runtime_error("the executor cases need two CPUs");
    std::size_t first = 0;
    while (!CPU_ISSET(first, &others)) ++first;
    cpu_set_t own{};
    CPU_SET(first, &own);
    CPU_CLR(first, &others);
    on_loop([&own] { checked(sched_setaffinity(0, sizeof own, &own), "pinning the loop"); });
    checked(sched_setaffinity(0, sizeof others, &others), "pinning the caller");
  }

  template <typename Task>
  void on_loop(Task task) {
    barrier_.expect(1);
    adapter_.execute([this, task] {
      task();
      barrier_.add();
    });
    barrier_.wait();
  }

  [[nodiscard]] bool uses_timers() const { return arguments_.name == "cancel" || arguments_.name == "fire"; }

  Tally tally_;
  Tally barrier_;
  Tick tick_{&tally_};
  TaskArguments arguments_;
  std::size_t count_;
  std::vector<Delay> delays_;
  Adapter adapter_;
  std::vector<typename Adapter::Timer> timers_;
};

template <typename Adapter>
int tasks_main(int argc, char** argv) {
  return exit_status_of([&] {
    const CommandLine line(argc, argv, "CASE COUNT [--producers N] [--strategy NAME]", {"--producers", "--strategy"});
    const TaskArguments arguments{line.first(), parse_number<std::size_t>(line.second()),
                                  parse_number<std::size_t>(line.option("--producers", "1")),
                                  line.option("--strategy")};
    if (arguments.count == 0 || arguments.producers == 0) throw std::invalid_argument("expected numbers above 0");
    Cases<Adapter> cases(arguments);
    for (int letter = 0; (letter = std::getchar()) != EOF;) {
      if (letter == '\n') print_line(std::to_string(cases.nanoseconds_an_operation()));
    }
  });
}

}  // namespace bench
