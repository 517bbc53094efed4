#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include <loopyard/time.hpp>

namespace loopyard::detail {

/// `wait_until`, for a day at most. Some standard libraries convert a deadline to the system's clock, where a far one
/// overflows and the wait spins. Returns false once the deadline has passed.
inline bool wait_towards(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, TimePoint deadline) {
  const TimePoint end = std::min<TimePoint>(deadline, std::chrono::steady_clock::now() + std::chrono::hours(24));
  return changed.wait_until(lock, end) == std::cv_status::no_timeout || end != deadline;
}

/// Returns whether `holds` came true in time.
template <class Condition>
bool wait_towards(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, TimePoint deadline,
                  Condition holds) {
  while (!holds()) {
    if (!wait_towards(changed, lock, deadline)) return holds();
  }
  return true;
}

}  // namespace loopyard::detail
