#pragma once

// The executor cases, written once. What every program is to the runner:
//
//   bench-NAME-tasks CASE COUNT [--producers N] [--size BYTES] [--transport NAME] [--strategy NAME] [--api coroutine]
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
//   void call(const Address&, Text, Listener);    [loop] Connects, sends the text, calls `listener(reply)` with the
//                                                 first bytes that come back, and resets the connection.
//   void connect(const Address&);                 [caller] Opens the connection for `write`.
//   void write(Text);                             [caller] The text is lent for the call.

#include <sched.h>
#include <semaphore.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tasks/partner.hpp"

namespace bench {

using Delay = std::chrono::milliseconds;
using Text = std::string_view;

struct TaskArguments {
  std::string name;
  std::size_t count;
  std::size_t producers;
  std::size_t size;
  std::string transport;  ///< Empty for the default. Peers have no choice of this or of the strategy.
  std::string strategy;
  bool uses_coroutines;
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
    const auto letter = [&random] { return static_cast<char>(random() >> 8); };
    std::generate_n(std::back_inserter(bytes_), messages_a_batch() * arguments.size, letter);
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

  /// Checks a reply, and makes the next call.
  struct Caller {
    Cases* cases;
    void operator()(Text reply) const {
      if (reply != cases->message(0)) throw std::runtime_error("a reply differs from its request");
      cases->tally_.add();
      cases->call_again();
    }
  };

  void run(const std::string& name) {
    if (name == "start") return start_and_stop();
    if (name == "write") return write_messages();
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
    } else if (name == "call") {
      answer_calls();
    } else {
      throw std::invalid_argument(
          "expected execute, large, repost, fire, cancel, submit, listener, then, next, await, start, call or write");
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

  void start_and_stop() {
    for (std::size_t i = 0; i < count_; ++i) {
      tally_.expect(1);
      Adapter fresh(arguments_);
      fresh.execute(tick_);
      tally_.wait();
    }
  }

  void answer_calls() {
    if constexpr (requires { adapter_.call(partner_.address(), Text(), Caller{}); }) {
      adapter_.execute([this] {
        calls_left_ = count_;
        for (int at_once = 0; at_once < 16; ++at_once) call_again();
      });
      for (std::size_t i = 0; i < count_; ++i) {
        partner_.accept();
        partner_.expect(message(0));
        partner_.send(message(0));
      }
    } else {
      throw Unsupported("no client is written for it");
    }
  }

  void call_again() {
    if (calls_left_ == 0) return;
    --calls_left_;
    adapter_.call(partner_.address(), message(0), Caller{this});
  }

  /// The caller also reads what it wrote, one batch behind, so the loop always has work.
  void write_messages() {
    if constexpr (requires { adapter_.write(Text()); }) {
      if (!partner_.is_connected()) {
        adapter_.connect(partner_.address());
        partner_.accept();
      }
      Text unread;
      for (std::size_t left = count_; left != 0;) {
        const std::size_t batch = std::min(left, messages_a_batch());
        for (std::size_t i = 0; i < batch; ++i) adapter_.write(message(i));
        partner_.expect(std::exchange(unread, Text(bytes_).substr(0, batch * arguments_.size)));
        left -= batch;
      }
      partner_.expect(unread);
    } else {
      throw Unsupported("no client is written for it");
    }
  }

  [[nodiscard]] std::size_t messages_a_batch() const {
    return std::clamp<std::size_t>(256 * 1024 / arguments_.size, 1, 4096);
  }
  [[nodiscard]] Text message(std::size_t index) const { return {&bytes_[index * arguments_.size], arguments_.size}; }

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
  std::string bytes_;
  std::size_t calls_left_ = 0;
  Partner partner_;
  Adapter adapter_;
  std::vector<typename Adapter::Timer> timers_;
};

template <typename Adapter>
int tasks_main(int argc, char** argv) {
  return exit_status_of([&] {
    const CommandLine line(
        argc, argv, "CASE COUNT [--producers N] [--size BYTES] [--transport NAME] [--strategy NAME] [--api coroutine]",
        {"--producers", "--size", "--transport", "--strategy", "--api"});
    const TaskArguments arguments{line.first(),
                                  parse_number<std::size_t>(line.second()),
                                  parse_number<std::size_t>(line.option("--producers", "1")),
                                  parse_number<std::size_t>(line.option("--size", "64")),
                                  line.option("--transport"),
                                  line.option("--strategy"),
                                  line.option("--api") == "coroutine"};
    if (arguments.count == 0 || arguments.producers == 0 || arguments.size == 0)
      throw std::invalid_argument("expected numbers above 0");
    Cases<Adapter> cases(arguments);
    for (int letter = 0; (letter = std::getchar()) != EOF;) {
      if (letter == '\n') print_line(std::to_string(cases.nanoseconds_an_operation()));
    }
  });
}

}  // namespace bench
