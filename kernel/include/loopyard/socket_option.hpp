#pragma once

#include <cstdint>

namespace loopyard {

/// Options of the operating system's socket. Each takes an integer; switches take 0 or 1.
enum class SocketOption : std::uint8_t {
  no_delay,
  keep_alive,
  keep_alive_idle_seconds,
  keep_alive_interval_seconds,
  keep_alive_probes,
  reuse_address,
  reuse_port,
  send_buffer_bytes,
  receive_buffer_bytes,
  ipv6_only,
  broadcast,
  traffic_class,
};

/// Not for plugins.
[[nodiscard]] const char* to_string(SocketOption option) noexcept;

}  // namespace loopyard
