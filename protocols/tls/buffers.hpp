#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include <loopyard/bytes.hpp>

// A connection has a buffer only while it has bytes in it. Each thread keeps a few between uses.

namespace loopyard::tls {

using Buffer = std::vector<std::byte>;

inline thread_local std::array<Buffer, 2> spare_buffers;

inline void append(Buffer& buffer, ByteView data) {
  for (Buffer& spare : spare_buffers) {
    if (buffer.capacity() == 0) buffer.swap(spare);
  }
  buffer.insert(buffer.end(), data.begin(), data.end());
}

/// Leaves `buffer` empty, and with no room.
inline void recycle(Buffer& buffer) noexcept {
  constexpr std::size_t largest_spare = 256 << 10;
  Buffer used = std::exchange(buffer, {});
  if (used.capacity() > largest_spare) return;
  used.clear();
  for (Buffer& spare : spare_buffers) {
    if (spare.capacity() == 0) return spare.swap(used);
  }
}

}  // namespace loopyard::tls
