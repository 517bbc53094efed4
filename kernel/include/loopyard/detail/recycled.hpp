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

/// The same for standard containers and `std::allocate_shared`.
template <class T>
struct RecyclingAllocator {
  static_assert(alignof(T) <= 16);
  using value_type = T;

  RecyclingAllocator() noexcept = default;
  template <class Other>
  RecyclingAllocator(RecyclingAllocator<Other> /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) { return static_cast<T*>(Recycled::operator new(count * sizeof(T))); }
  void deallocate(T* objects, std::size_t count) noexcept { Recycled::operator delete(objects, count * sizeof(T)); }
  friend bool operator==(RecyclingAllocator, RecyclingAllocator) noexcept = default;
};

}  // namespace loopyard::detail
