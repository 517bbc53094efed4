#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <fstream>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <loopyard/loopyard.hpp>
#include <loopyard/testing/manual_clock.hpp>
#include <loopyard/testing/transports.hpp>

#include "hold.hpp"

namespace loopyard::executor_tests {

using namespace std::chrono_literals;
using common::Hold;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Le;

inline constexpr auto patience = 30s;

/// Each way in which a loop's thread can sleep: in one of the system's transports, or with none.
inline std::vector<std::string> ways_to_sleep() {
  std::vector<std::string> names = testing::usable_system_transports();
  names.emplace_back(no_transport);
  return names;
}

/// `get`, with a deadline.
template <class T>
T settled(const Future<T>& future) {
  if (!future.wait_for(patience)) throw std::logic_error("the future never settled");
  return future.get();
}

template <class Condition>
[[nodiscard]] bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

/// Runs `body` on `executor` and gives its result.
template <class Body>
auto run_on(EventExecutor& executor, Body body) {
  return settled(executor.submit(std::move(body)));
}

/// Returns once the tasks queued so far have run.
inline void catch_up(EventLoop& loop) {
  run_on(loop, [] {});
}

/// The message of the `Exception` that `body` throws.
template <class Exception = std::invalid_argument, class Body>
std::string thrown_by(const Body& body) {
  try {
    static_cast<void>(body());
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// A task that throws a `std::range_error`, which nothing else does.
struct Fails {
  int operator()() const { throw std::range_error(why); }
  const char* why = "boom";
};

/// What happened, in order. [any thread]
class Journal {
 public:
  void add(std::string line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(std::move(line));
  }
  [[nodiscard]] auto adds(const char* line) {
    return [this, line] { add(line); };
  }
  [[nodiscard]] std::vector<std::string> lines() const {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
};

/// A program's own executor, which runs its tasks when it is told to.
class Inbox final : public Executor {
 public:
  void execute(Task task) override {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }

  bool run_one() {
    std::unique_lock lock(mutex_);
    if (tasks_.empty()) return false;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    return true;
  }

 private:
  std::mutex mutex_;
  std::deque<Task> tasks_;
};

struct SocketPair {
  SocketPair() { EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()), 0); }
  SocketPair(const SocketPair&) = delete;
  ~SocketPair() {
    for (const int end : ends) ::close(end);
  }

  /// Sends a byte to end 0.
  void put() const { EXPECT_EQ(::write(ends[1], "x", 1), 1); }
  [[nodiscard]] bool take(std::size_t end = 0) const {
    char byte = 0;
    return ::read(ends.at(end), &byte, 1) == 1;
  }

  std::array<int, 2> ends{};
};

/// Runs the loop's tasks, then waits until the system says that its thread is asleep.
inline void wait_until_asleep(EventLoop& loop) {
  const std::string file = "/proc/self/task/" + std::to_string(run_on(loop, ::gettid)) + "/stat";
  int in_a_row = 0;
  ASSERT_TRUE(eventually([&] {
    std::string line;
    std::getline(std::ifstream(file), line);
    in_a_row = line.find(") S ") != std::string::npos ? in_a_row + 1 : 0;
    return in_a_row == 50;  // a wait for a lock looks the same, but is brief
  }));
}

/// Runs `first` and `second` on two threads, as nearly at once as can be.
template <class First, class Second>
void race(First first, Second second) {
  std::atomic<int> ready = 0;
  const auto line_up = [&ready] {
    ++ready;
    while (ready < 2) std::this_thread::yield();
  };
  const std::jthread other([&] {
    line_up();
    second();
  });
  line_up();
  first();
}

class ExecutorTest : public ::testing::Test {
 public:
  EventLoopGroup& add_group(GroupOptions options) { return engine.add_group(fresh_name(), std::move(options)); }

  EventLoop& add_loop(GroupOptions options = {}) {
    options.threads = 1;
    return add_group(std::move(options))[0];
  }

  /// A manual loop on the test's clock.
  ManualLoop& add_stepped_loop(GroupOptions options = {}) {
    options.clock = clock;
    return engine.add_manual_loop(fresh_name(), std::move(options));
  }

  /// Moves the clock, and runs `loop` until it has nothing to do.
  void advance(ManualLoop& loop, Delay delay = 0s) const {
    clock->advance(delay);
    while (loop.run_once(0s)) continue;
  }

  /// Calls `on_byte` on `loop` for each byte put into `sockets`.
  template <class Callback>
  void watch_sockets(EventLoop& loop, const Callback& on_byte) {
    settled(loop.watch(sockets.ends[0], {.readable = true}, [this, on_byte](Readiness /*ready*/) {
      if (sockets.take()) on_byte();
    }));
  }

  Journal journal;
  Journal log;
  SocketPair sockets;
  std::shared_ptr<testing::ManualClock> clock = std::make_shared<testing::ManualClock>();
  Engine engine{{.plugin_paths = testing::plugin_paths(),
                 .log_sink = [this](LogLevel /*level*/, std::string_view line) { log.add(std::string(line)); },
                 .limits = {.max_blocked_time = patience}}};  // a busy machine adds nothing to the log

 private:
  std::string fresh_name() { return "group" + std::to_string(++groups_); }

  int groups_ = 0;
};

}  // namespace loopyard::executor_tests
