#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <loopyard/task.hpp>

#include "support/page_pool.hpp"

namespace loopyard::detail {

/// The tasks that a loop gives itself, which need no atomic step. Each notes how far the shared queue had got, and
/// waits for those tasks, so the two queues make one order. For one thread at a time, but for `size`.
class OwnQueue {
 public:
  explicit OwnQueue(PagePool& pool) : pool_(pool), head_block_(new_block()), tail_block_(head_block_) {}
  OwnQueue(const OwnQueue&) = delete;
  OwnQueue& operator=(const OwnQueue&) = delete;
  ~OwnQueue() { pool_.give(head_block_); }

  void push(Task& task, std::uint64_t after) noexcept {
    if (tail_ == slots_a_block) [[unlikely]] {
      tail_block_ = tail_block_->next = new_block();
      tail_ = 0;
    }
    Slot& slot = tail_block_->slots[tail_++];
    slot.after = after;
    new (slot.task.data()) Task(std::move(task));
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  /// Moves the oldest task into `empty`, if the shared queue has been emptied up to its place.
  bool pop(Task& empty, std::uint64_t shared_head) noexcept {
    const std::size_t count = size();
    if (count == 0) return false;
    if (head_ == slots_a_block) [[unlikely]] {
      pool_.give(std::exchange(head_block_, head_block_->next));
      head_ = 0;
    }
    Slot& slot = head_block_->slots[head_];
    if (slot.after > shared_head) return false;
    empty.take(*std::launder(reinterpret_cast<Task*>(slot.task.data())));
    size_.store(count - 1, std::memory_order_relaxed);
    ++head_;
    if (count == 1) head_ = tail_ = 0;  // the same few lines serve again
    return true;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

 private:
  struct alignas(64) Slot {
    std::uint64_t after;
    alignas(Task) std::array<std::byte, sizeof(Task)> task;
  };

  static constexpr std::size_t slots_a_block = PagePool::block_bytes / sizeof(Slot) - 1;

  struct Block {
    Block* next;
    std::array<Slot, slots_a_block> slots;
  };

  Block* new_block() { return static_cast<Block*>(pool_.take()); }

  PagePool& pool_;
  Block* head_block_;
  Block* tail_block_;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
  std::atomic<std::size_t> size_{0};
};

}  // namespace loopyard::detail
