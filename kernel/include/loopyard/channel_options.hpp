#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include <loopyard/time.hpp>

namespace loopyard {

/// How a channel behaves, fixed when it is made.
struct ChannelOptions {
  /// Off, the channel starts paused, and each `read()` allows one read.
  bool auto_read = true;

  /// On, the peer's FIN leaves the channel open for writing and calls `on_input_shutdown`. Off, it calls `close`.
  bool allow_half_closure = false;

  /// Off, a failed write shuts only the output.
  bool auto_close = true;

  /// The channel turns unwritable above the high mark, and writable again below the low one.
  std::size_t low_water_mark = 32 << 10;
  std::size_t high_water_mark = 64 << 10;

  /// Stops reading while the bytes that the socket refused are above the high mark. By default only accepted channels
  /// do. `Bootstrap`'s never do, since two ends that both did could wait for each other.
  std::optional<bool> pause_when_backed_up{};

  /// A write that finds more than this already queued aborts the channel with `Errc::too_much_queued`.
  std::size_t max_queued_bytes = 64 << 20;

  /// Output that makes no progress at all for this long aborts the channel with `Errc::write_stalled`. Zero: no limit.
  Duration stall_timeout = std::chrono::seconds(60);

  /// How long `close` waits for the peer's FIN once all output is acknowledged.
  Duration close_grace = std::chrono::milliseconds(200);

  /// Lets a `Rebalancer` move the channel to another loop.
  bool movable = false;
};

/// Throws `std::invalid_argument`, naming the value, for options that no channel can have.
void check(const ChannelOptions& options);

}  // namespace loopyard
