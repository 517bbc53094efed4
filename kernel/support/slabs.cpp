#include "support/slabs.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>

#include <loopyard/detail/link.hpp>
#include <loopyard/event_loop.hpp>

namespace loopyard::detail {
namespace {

constexpr std::size_t header_bytes = 576;

/// What the pool may keep when no loop is at hand to trim it later.
constexpr std::size_t most_unattended_blocks = 64;

}  // namespace

struct Slabs::Slab : Link<Slab> {
  explicit Slab(std::size_t object_bytes) noexcept
      : capacity(static_cast<std::uint32_t>((PagePool::block_bytes - header_bytes) / object_bytes)),
        free_count(capacity) {
    for (std::size_t word = 0; word < capacity / 64; ++word) free[word] = ~std::uint64_t{0};
    free[capacity / 64] = (std::uint64_t{1} << capacity % 64) - 1;
  }

  [[nodiscard]] std::byte* objects() noexcept { return reinterpret_cast<std::byte*>(this) + header_bytes; }

  std::uint32_t capacity;
  std::uint32_t free_count;
  std::array<std::uint64_t, 64> free{};
};

PagePool& Slabs::pool() noexcept {
  // Never destroyed: futures may outlive `main`.
  alignas(PagePool) static std::array<std::byte, sizeof(PagePool)> room;
  static auto* const pool = new (room.data()) PagePool;
  return *pool;
}

void Slabs::take(std::span<void*> objects, std::size_t object_bytes) {
  static_assert(sizeof(Slab) <= header_bytes);
  const std::lock_guard lock(lock_);
  for (std::size_t wanted = objects.size(); wanted != 0;) {
    if (with_room_ == nullptr) (new (pool().take()) Slab(object_bytes))->join(with_room_);
    Slab& slab = *with_room_;
    for (std::size_t word = 0; wanted != 0 && slab.free_count != 0; ++word) {
      for (std::uint64_t& bits = slab.free[word]; bits != 0 && wanted != 0; bits &= bits - 1) {
        objects[--wanted] =
            slab.objects() + (word * 64 + static_cast<std::size_t>(std::countr_zero(bits))) * object_bytes;
        --slab.free_count;
      }
    }
    if (slab.free_count == 0) slab.leave();
  }
}

void Slabs::give(std::span<void* const> objects, std::size_t object_bytes) noexcept {
  {
    const std::lock_guard lock(lock_);
    for (void* object : objects) {
      const auto address = reinterpret_cast<std::uintptr_t>(object);
      Slab& slab = *reinterpret_cast<Slab*>(address - address % PagePool::block_bytes);
      const std::uint32_t index = static_cast<std::uint32_t>(address % PagePool::block_bytes - header_bytes) /
                                  static_cast<std::uint32_t>(object_bytes);
      slab.free[index / 64] |= std::uint64_t{1} << index % 64;
      if (++slab.free_count == 1) slab.join(with_room_);
      if (slab.free_count != slab.capacity) continue;
      slab.leave();
      pool().give(&slab);
    }
  }
  if (current_loop == nullptr) pool().trim(most_unattended_blocks);
}

}  // namespace loopyard::detail
