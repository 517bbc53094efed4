#pragma once

#include <chrono>

namespace loopyard {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Duration forever = Duration::max();
inline constexpr TimePoint never = TimePoint::max();

/// Any `std::chrono` duration as a parameter. One too large for nanoseconds becomes `forever` instead of wrapping.
class Delay {
 public:
  template <class Rep, class Period>
  constexpr Delay(std::chrono::duration<Rep, Period> duration) noexcept {
    constexpr std::chrono::duration<double, std::nano> largest{9.2e18};
    const std::chrono::duration<double, std::nano> estimate = duration;
    if (estimate.count() < largest.count()) {
      value_ = estimate <= -largest ? -forever : std::chrono::ceil<Duration>(duration);
    }
  }

  constexpr operator Duration() const noexcept { return value_; }

 private:
  Duration value_ = forever;
};

/// `start + delay`, stopping at `never`. A negative delay counts as none.
[[nodiscard]] constexpr TimePoint after(TimePoint start, Duration delay) noexcept {
  if (delay <= Duration::zero()) return start;
  return start > never - delay ? never : start + delay;
}

/// A monotonic clock. Tests and simulations give loops one of their own.
class Clock {
 public:
  virtual ~Clock() = default;

  /// [any thread] Never before `TimePoint{}`, and never goes back.
  [[nodiscard]] virtual TimePoint now() const noexcept = 0;
};

}  // namespace loopyard
