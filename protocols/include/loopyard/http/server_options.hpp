#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include <loopyard/http/request.hpp>
#include <loopyard/time.hpp>

namespace loopyard::http {

/// A server's limits, each with the status that a peer gets for passing it. A timeout of zero is no limit.
struct ServerOptions {
  std::size_t max_request_line_bytes = 16 << 10;                    ///< 414.
  std::size_t max_head_bytes = 64 << 10;                            ///< 431. The request line and the headers together.
  std::size_t max_headers = 256;                                    ///< 431. Trailers have as many again.
  std::size_t max_chunk_line_bytes = 4 << 10;                       ///< 413. A chunk's size and extensions.
  std::size_t max_trailer_bytes = 16 << 10;                         ///< 431.
  std::uint64_t max_body_bytes = 16 << 20;                          ///< 413. For a body that is given whole.
  std::uint64_t max_streamed_body_bytes = std::uint64_t{16} << 30;  ///< 413.

  /// Reading pauses while this many requests wait for their answers.
  std::uint32_t max_pipelined = 128;

  Duration head_timeout = std::chrono::seconds(30);  ///< 408. From a head's first byte to its last.
  Duration body_timeout = std::chrono::seconds(60);  ///< 408. Between two reads of a body.
  Duration idle_timeout = std::chrono::seconds(75);  ///< A plain close, when there is no request.

  /// A close waits for the answers that are owed. This is how long it waits with nothing written.
  Duration close_timeout = std::chrono::seconds(30);

  /// Sees the head of each request that has a body, and says whether to give it in parts. Loops call it concurrently.
  std::function<bool(const Request&)> streams{};
};

}  // namespace loopyard::http
