#pragma once

#include <atomic>
#include <cstddef>

#include "support/spin_lock.hpp"

namespace loopyard::detail {

/// Blocks aligned to their size, mapped rather than allocated so that trimming really returns them. [any thread]
class PagePool {
 public:
  static constexpr std::size_t block_bytes = 64 << 10;

  PagePool() = default;
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;
  ~PagePool() { trim(0); }

  /// A fresh block is zero; a used one is as it was left, but for its first word. Throws `std::bad_alloc`.
  [[nodiscard]] void* take();
  void give(void* block) noexcept;

  /// Whether `trim_some` would return anything.
  [[nodiscard]] bool has_surplus() const noexcept { return count_.load(std::memory_order_relaxed) > kept_blocks; }

  /// Returns no more than takes a millisecond or two.
  void trim_some() noexcept;
  void trim(std::size_t keep) noexcept;

 private:
  static constexpr std::size_t kept_blocks = 4;

  struct Spare {
    Spare* next;
  };

  Spare* pop() noexcept;

  SpinLock lock_;
  Spare* spares_ = nullptr;
  std::atomic<std::size_t> count_{0};
};

}  // namespace loopyard::detail
