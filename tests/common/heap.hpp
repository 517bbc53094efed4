#pragma once

// Only for glibc.

#include <malloc.h>

#include <cstddef>

// A sanitizer replaces the allocator, and defines this.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();  // NOLINT(*-identifier-naming)

namespace common {

[[nodiscard]] inline bool is_sanitized() { return __sanitizer_get_current_allocated_bytes != nullptr; }

/// The bytes that the allocator has given out, to all threads.
[[nodiscard]] inline std::size_t heap_in_use() {
  if (is_sanitized()) return __sanitizer_get_current_allocated_bytes();
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace common
