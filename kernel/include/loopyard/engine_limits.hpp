#pragma once

#include <chrono>
#include <cstddef>

#include <loopyard/time.hpp>

namespace loopyard {

/// A quarter of the memory that this process may use: the machine's, or its cgroup's if that is less.
[[nodiscard]] std::size_t default_max_queued_bytes();

/// What holds for all of an engine's loops together. Zero turns a limit off.
struct EngineLimits {
  friend bool operator==(const EngineLimits&, const EngineLimits&) = default;

  /// For the sum of every loop's `queued_bytes`. Past it, the channels that hold most are aborted with
  /// `Errc::evicted`, until an eighth of it is free.
  std::size_t max_queued_bytes = default_max_queued_bytes();

  /// The watchdog logs a warning about a turn that lasts this long, and again each time that its length doubles.
  /// It leaves alone groups with no transport, which are there to block, and loops that are manual or keep their own
  /// clock.
  Duration max_blocked_time = std::chrono::seconds(1);
};

}  // namespace loopyard
