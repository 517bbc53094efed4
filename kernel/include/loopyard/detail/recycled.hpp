#pragma once

#include <cstddef>
#include <new>

namespace loopyard::detail {

/// A base for small objects that one thread makes and another destroys, which makes allocators contend. They come
/// from the program's allocator, and a bounded number are kept and passed back between threads in batches.
struct Recycled {
  static void* operator new(std::size_t size);
  static void operator delete(void* object, std::size_t size) noexcept;

  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* object, std::align_val_t alignment) noexcept {
    ::operator delete(object, alignment);
  }
};

}  // namespace loopyard::detail
