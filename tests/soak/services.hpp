#pragma once

#include <string>

#include "scene.hpp"

namespace soak {

enum class Service { echo, framed, http };

/// One listener's protocols.
struct Door {
  Service service = Service::echo;
  bool has_proxy_header = false;
  bool has_tls = false;

  /// Its timeouts are short, so only peers that mean to be cut off come to it. The rest never race a clock.
  bool is_impatient = false;

  Address address{};
};

inline constexpr Duration short_timeout = 100ms;

/// Large enough that TCP never waits for a window probe, and small enough that output backs up.
inline constexpr int socket_buffer_bytes = 32 << 10;

/// Each response has this date, and a streamed one has pieces of this size, so that its every byte is known.
inline constexpr const char* fixed_date = "Thu, 01 Jan 1970 00:00:00 GMT";
inline constexpr std::size_t streamed_piece_bytes = 4000;

/// Every service echoes. Behind a PROXY header it first says the address that it was told. HTTP answers `/now` at once,
/// `/later` from a loop of `elsewhere` and `/stream` in chunks, and has a WebSocket at `/`.
[[nodiscard]] Future<Server> open_door(Scene& scene, const Door& door, ServerBootstrap bootstrap,
                                       EventLoopGroup& elsewhere);

[[nodiscard]] Future<Channel> open_datagram_echo(Scene& scene, EventLoopGroup& workers);

}  // namespace soak
