#pragma once

#include <atomic>
#include <cstdint>

namespace loopyard::choosers {

/// Gives each caller the next number, from 0. At 64 bits it never wraps, which would make a rotation skip loops.
/// It has a cache line to itself, so that counting does not slow those who read the rest of a chooser. [any thread]
class alignas(64) Counter {
 public:
  [[nodiscard]] std::uint64_t next() noexcept { return count_.fetch_add(1, std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> count_{0};
};

}  // namespace loopyard::choosers
