#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include <loopyard/time.hpp>

#include "support/spin_lock.hpp"

namespace loopyard::detail {

/// How busy a loop is. The loop says when it starts and stops working; any thread reads, even while it is stuck in a
/// task or has slept for hours.
class LoadMeter {
 public:
  explicit LoadMeter(TimePoint now) noexcept : older_{now, {}}, newer_{now, {}} {}

  void start(TimePoint now) noexcept {
    roll(now, worked_);
    state_.store(working_flag | (now.time_since_epoch() - worked_).count(), std::memory_order_relaxed);
    started_ = now;
  }

  void stop(TimePoint now) noexcept {
    worked_ += now - started_;
    state_.store(worked_.count(), std::memory_order_relaxed);
    roll(now, worked_);
  }

  [[nodiscard]] Duration busy_time(TimePoint now) const noexcept {
    const Duration::rep state = state_.load(std::memory_order_relaxed);
    return state >= 0 ? Duration(state) : now.time_since_epoch() - Duration(state & ~working_flag);
  }

  [[nodiscard]] double busy_ratio(TimePoint now) const noexcept {
    const std::lock_guard lock(lock_);
    const Mark& since = now - newer_.time >= window ? newer_ : older_;
    const std::chrono::duration<double> busy = busy_time(now) - since.worked;
    return std::clamp(busy / std::max(now - since.time, window), 0.0, 1.0);
  }

 private:
  static constexpr Duration window = std::chrono::milliseconds(100);
  static constexpr Duration::rep working_flag = Duration::min().count();

  struct Mark {
    TimePoint time;
    Duration worked;
  };

  void roll(TimePoint now, Duration worked) noexcept {
    if (now - newer_.time < window) return;
    const std::lock_guard lock(lock_);
    // After a long sleep or a long task, the older mark is drawn on the line between the two.
    const std::chrono::duration<double> span = now - newer_.time;
    const double share = (worked - newer_.worked) / span;
    older_ = {now - window, worked - std::chrono::duration_cast<Duration>(window * share)};
    newer_ = {now, worked};
  }

  // One word, so that it never tears: at rest the time worked, and at work the flag and the time not worked.
  std::atomic<Duration::rep> state_{0};
  Duration worked_{};
  TimePoint started_{};
  mutable SpinLock lock_;
  Mark older_;
  Mark newer_;
};

}  // namespace loopyard::detail
