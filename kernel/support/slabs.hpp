#pragma once

#include <cstddef>
#include <span>

#include "support/page_pool.hpp"
#include "support/spin_lock.hpp"

namespace loopyard::detail {

/// Objects of one size, cut from pooled blocks. A block whose objects have all come back returns to the pool, so a
/// burst leaves nothing behind. Bitmaps say which are free, so no object is touched. [any thread]
class alignas(64) Slabs {
 public:
  /// Fills `objects`, last first, in rising order of address. Throws `std::bad_alloc`.
  void take(std::span<void*> objects, std::size_t object_bytes);
  void give(std::span<void* const> objects, std::size_t object_bytes) noexcept;

  /// Shared by every size. Loops trim it as they do their own.
  [[nodiscard]] static PagePool& pool() noexcept;

 private:
  struct Slab;

  SpinLock lock_;
  Slab* with_room_ = nullptr;
};

}  // namespace loopyard::detail
