#include "support/page_pool.hpp"

#include <sys/mman.h>

#include <mutex>
#include <new>

namespace loopyard::detail {

void* PagePool::take() {
  if (Spare* spare = pop()) return spare;
  void* block = ::mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  return block;
}

void PagePool::give(void* block) noexcept {
  const std::lock_guard lock(lock_);
  spares_ = new (block) Spare{spares_};
  count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void PagePool::trim(std::size_t keep) noexcept {
  while (count_.load(std::memory_order_relaxed) > keep) {
    if (Spare* spare = pop()) ::munmap(spare, block_bytes);
  }
}

PagePool::Spare* PagePool::pop() noexcept {
  const std::lock_guard lock(lock_);
  Spare* const spare = spares_;
  if (spare != nullptr) {
    spares_ = spare->next;
    count_.store(count_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
  }
  return spare;
}

}  // namespace loopyard::detail
