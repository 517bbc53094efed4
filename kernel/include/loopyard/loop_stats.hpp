#pragma once

#include <cstddef>
#include <cstdint>

#include <loopyard/time.hpp>

namespace loopyard {

/// A loop's figures. Any thread reads them without the loop's help, so they may be a turn old.
struct LoopStats {
  // As it is now.

  std::size_t channels = 0;
  std::size_t pending_tasks = 0;
  std::size_t timers = 0;

  /// What its channels hold in memory: output that is not sent yet, and large messages that have arrived in part.
  std::size_t queued_bytes = 0;

  /// The share of the last 100 to 200 ms that went on I/O and tasks, from 0 to 1.
  double busy_ratio = 0;

  /// How long a task from another thread waits for its turn. About one a millisecond is timed: this is its wait,
  /// so far if it is still waiting, and zero if none was timed in the last second. Lazy tasks are never timed.
  Duration queue_delay{};

  /// The length of the present turn, once that is past `EngineLimits::max_blocked_time`. Otherwise zero.
  Duration blocked_for{};

  // Since it started.

  Duration busy_time{};
  Duration io_time{};    ///< The part of `busy_time` that went on sockets' events, handlers included.
  Duration task_time{};  ///< The part that went on tasks and timers. Both grow when a turn ends.
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t turns = 0;
  std::uint64_t wake_ups = 0;    ///< Times that another thread had to wake it.
  std::uint64_t hand_overs = 0;  ///< Times that it replaced its transport, by swap or rebuild.
  std::uint64_t rejections = 0;  ///< Tasks that found its queue full, or it shut down.
  std::uint64_t stalls = 0;      ///< Turns that the watchdog reported.
  std::uint64_t evictions = 0;   ///< Channels that it aborted for `EngineLimits::max_queued_bytes`.
};

}  // namespace loopyard
