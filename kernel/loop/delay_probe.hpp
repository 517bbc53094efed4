#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "support/clock.hpp"
#include "support/counter.hpp"

namespace loopyard::detail {

/// Times the wait of one task at a time, about one a millisecond, so that the others read no clock. The next is picked
/// by its place in the queue and not by the loop, so tasks that pile up behind a stuck loop are timed too.
class DelayProbe {
 public:
  explicit DelayProbe(const Clock* clock) noexcept : clock_(clock) {}

  /// Returns whether the task that is being posted at `position` is the one to time. [any thread]
  [[nodiscard]] bool begin(std::uint64_t position) noexcept {
    std::uint64_t next = next_.load(std::memory_order_acquire);
    if (position < next || !next_.compare_exchange_strong(next, taken)) [[likely]] {
      return false;
    }
    position_ = position;
    posted_.set(time_by(clock_));
    return true;
  }

  /// That task has left the queue. [whoever took it]
  [[gnu::noinline]] void end() noexcept {
    const TimePoint now = time_by(clock_);
    const Duration since_last = now - ended_.get();
    stride_ = since_last < interval ? stride_ * 2 : since_last < lull ? (stride_ + 1) / 2 : 1;
    delay_.set(now - posted_.get());
    ended_.set(now);
    posted_.set(never);
    next_.store(position_ + stride_, std::memory_order_release);
  }

  /// In case tasks now come more slowly than the stride expects. The loop calls this as it starts to work, and readers
  /// do for a loop that is stuck. [any thread]
  void catch_up(TimePoint now) const noexcept {
    std::uint64_t next = next_.load(std::memory_order_relaxed);
    if (next != 0 && next != taken && now - ended_.get() >= lull) next_.compare_exchange_strong(next, 0);
  }

  /// [any thread]
  [[nodiscard]] Duration delay(TimePoint now) const noexcept {
    catch_up(now);
    const Duration so_far = now - std::min(posted_.get(), now);
    return std::max(so_far, now - ended_.get() < memory ? delay_.get() : Duration::zero());
  }

 private:
  static constexpr std::uint64_t taken = UINT64_MAX;
  static constexpr Duration interval = std::chrono::milliseconds(1);
  static constexpr Duration lull = 4 * interval;
  static constexpr Duration memory = std::chrono::seconds(1);

  const Clock* const clock_;
  mutable std::atomic<std::uint64_t> next_{0};

  // Written by whoever has taken `next_`.
  std::uint64_t position_ = 0;
  std::uint64_t stride_ = 1;
  Counter<TimePoint> posted_{never};
  Counter<TimePoint> ended_;
  Counter<Duration> delay_;
};

}  // namespace loopyard::detail
