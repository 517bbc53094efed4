#pragma once

#include <cstddef>
#include <new>

namespace loopyard::detail {

/// A base for the small objects that come in bursts, and that one thread makes and another destroys. A general
/// allocator makes those threads contend, and keeps a burst's memory. These pass in batches, and their pages go back.
struct Recycled {
  static void* operator new(std::size_t size);
  static void operator delete(void* object, std::size_t size) noexcept;

  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* object, std::align_val_t alignment) noexcept {
    ::operator delete(object, alignment);
  }
};

}  // namespace loopyard::detail
