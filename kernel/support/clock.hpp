#pragma once

#include <chrono>

#include <loopyard/time.hpp>

namespace loopyard::detail {

/// Null is the system's clock.
[[nodiscard]] inline TimePoint time_by(const Clock* clock) noexcept {
  return clock != nullptr ? clock->now() : TimePoint(std::chrono::steady_clock::now());
}

}  // namespace loopyard::detail
