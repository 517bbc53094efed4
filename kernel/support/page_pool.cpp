#include "support/page_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <new>

namespace loopyard::detail {
namespace {

std::byte* map(std::size_t bytes) {
  void* const pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::byte*>(pages);
}

std::size_t misalignment(const void* pages) { return reinterpret_cast<std::uintptr_t>(pages) % PagePool::block_bytes; }

}  // namespace

void* PagePool::take() {
  if (Spare* spare = pop()) return spare;
  // Mappings follow one another, so once one is aligned the next usually is.
  std::byte* block = map(block_bytes);
  if (misalignment(block) == 0) return block;
  ::munmap(block, block_bytes);
  std::byte* const wider = map(2 * block_bytes);
  block = wider + block_bytes - misalignment(wider);
  ::munmap(wider, static_cast<std::size_t>(block - wider));
  if (misalignment(wider) != 0) ::munmap(block + block_bytes, misalignment(wider));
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

void PagePool::trim_some() noexcept {
  constexpr std::size_t most_at_once = 128;
  trim(std::max(count_.load(std::memory_order_relaxed), kept_blocks + most_at_once) - most_at_once);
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
