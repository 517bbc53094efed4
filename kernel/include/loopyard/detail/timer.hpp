#pragma once

#include <atomic>
#include <cstdint>

#include <loopyard/time.hpp>

namespace loopyard::detail {

class FutureCore;
class TimerWheel;

/// A place in a loop's timer wheel, inside whatever is waiting, so that arming allocates nothing.
class Timer {
 public:
  Timer() noexcept = default;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  /// [loop thread]
  [[nodiscard]] bool is_armed() const noexcept { return position_ != 0; }

  /// [any thread]
  [[nodiscard]] TimePoint deadline() const noexcept { return deadline_.load(std::memory_order_relaxed); }

  /// Only while it is not armed.
  void set_deadline(TimePoint deadline) noexcept { deadline_.store(deadline, std::memory_order_relaxed); }

  /// Called once the timer has left the wheel. [loop thread]
  virtual void expire() noexcept = 0;

  /// The future of a timer that a user scheduled, which shutdown cancels. Null for the engine's own timers.
  [[nodiscard]] virtual FutureCore* user_future() noexcept { return nullptr; }

  /// The loop is finished with a user's timer, and its closure can go. [loop thread]
  virtual void release() noexcept {}

 protected:
  ~Timer() = default;

 private:
  friend class TimerWheel;

  std::atomic<TimePoint> deadline_{};
  std::uint64_t sequence_ = 0;  // breaks ties; zero until first armed
  std::uint64_t position_ = 0;  // in the wheel
};

}  // namespace loopyard::detail
