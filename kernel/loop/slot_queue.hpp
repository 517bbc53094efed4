#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <loopyard/task.hpp>

#include "support/page_pool.hpp"

namespace loopyard::detail {

/// Two lines, because processors fetch them in pairs.
inline constexpr std::size_t contention_bytes = 128;

/// An unbounded queue of tasks, for many producers and one consumer at a time, in one order for all.
/// A task sits in a cache line of its own, which the producer writes once and the consumer only reads.
class SlotQueue {
 public:
  struct alignas(64) Slot {
    std::atomic<std::uint64_t> stamp;  // its position plus one, once the task is in
    alignas(Task) std::array<std::byte, sizeof(Task)> task;
  };

  /// A place in the order, which the consumer cannot pass until it is published.
  struct Claim {
    Slot* slot = nullptr;
    std::uint64_t position = 0;

    void publish(Task& task) const noexcept {
      new (slot->task.data()) Task(std::move(task));
      slot->stamp.store(position + 1, std::memory_order_release);
    }
  };

  SlotQueue() : tail_block_(new_block()), head_block_(tail_block_.load()) {}
  ~SlotQueue() { pool_.give(head_block_); }

  /// Has no slot once the queue is closed. Sequentially consistent, which the wake-up protocol relies on.
  [[nodiscard]] Claim claim() noexcept {
    std::uint64_t tail = tail_.load(std::memory_order_acquire);
    while ((tail & closed_flag) == 0) {
      const std::size_t offset = tail % lap;
      if (offset == slots_a_block) [[unlikely]] {  // another producer is linking the next block
        std::this_thread::yield();
        tail = tail_.load(std::memory_order_acquire);
        continue;
      }
      Block* const block = tail_block_.load(std::memory_order_acquire);
      if (!tail_.compare_exchange_weak(tail, tail + 1)) continue;
      if (offset + 1 == slots_a_block) [[unlikely]] {
        link_next(*block);
      }
      prefetch_for_writing(&block->slots[std::min(offset + prefetch_lead, slots_a_block - 1)]);
      return {&block->slots[offset], tail};
    }
    return {};
  }

  /// Moves the oldest task into `empty`, if it has been published.
  bool pop(Task& empty) noexcept {
    std::uint64_t head = head_.load(std::memory_order_relaxed);
    Slot& slot = head_block_->slots[head % lap];
    if (slot.stamp.load(std::memory_order_acquire) != head + 1) return false;
    // Not a move, which would write to the slot and make its line cross between cores once more.
    empty.take_and_abandon(*std::launder(reinterpret_cast<Task*>(slot.task.data())));
    if (empty.kind()->warm_up != nullptr) warm_up_ahead(head);
    if (++head % lap == slots_a_block) [[unlikely]] {
      pool_.give(std::exchange(head_block_, head_block_->next));
      ++head;
    }
    head_.store(head, std::memory_order_relaxed);
    return true;
  }

  /// Counts claims that are not yet published. [any thread]
  [[nodiscard]] std::size_t size() const noexcept {
    const std::uint64_t head = head_.load(std::memory_order_relaxed);
    const std::uint64_t tail = tail_.load() & ~closed_flag;
    return tail <= head ? 0 : (tail - tail / lap) - (head - head / lap);
  }

  /// Places in the order: the next to be popped, and the next to be claimed.
  [[nodiscard]] std::uint64_t head() const noexcept { return head_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t tail() const noexcept { return tail_.load(std::memory_order_acquire) & ~closed_flag; }

  void close() noexcept { tail_.fetch_or(closed_flag); }

  [[nodiscard]] PagePool& pool() noexcept { return pool_; }

 private:
  // Each lap of positions has one more than a block has slots. The tail rests on it while the next block is linked.
  static constexpr std::size_t lap = PagePool::block_bytes / sizeof(Slot);
  static constexpr std::size_t slots_a_block = lap - 1;
  static constexpr std::size_t prefetch_lead = 8;
  static constexpr std::uint64_t closed_flag = std::uint64_t{1} << 63;

  // Stamps only grow, so those left in a block that is used again can match no position.
  struct Block {
    Block* next;
    std::array<Slot, slots_a_block> slots;
  };
  static_assert(sizeof(Block) == PagePool::block_bytes);

  Block* new_block() { return static_cast<Block*>(pool_.take()); }

  /// Tasks that point at memory which their producer wrote come in streams, so fetch it for those that follow.
  [[gnu::noinline]] void warm_up_ahead(std::uint64_t head) noexcept {
    for (const auto& [lead, stage] : {std::pair(8U, WarmUp::far), std::pair(4U, WarmUp::near)}) {
      if (head % lap + lead >= slots_a_block) continue;
      Slot& slot = head_block_->slots[head % lap + lead];
      if (slot.stamp.load(std::memory_order_acquire) != head + lead + 1) continue;
      Task& task = *std::launder(reinterpret_cast<Task*>(slot.task.data()));
      if (const auto warm_up = task.kind()->warm_up) warm_up(task.storage_, stage);
    }
  }

  [[gnu::noinline]] void link_next(Block& full) noexcept {
    full.next = new_block();
    tail_block_.store(full.next, std::memory_order_release);
    tail_.fetch_add(1, std::memory_order_release);
  }

  PagePool pool_;
  alignas(contention_bytes) std::atomic<std::uint64_t> tail_{0};
  std::atomic<Block*> tail_block_;
  alignas(contention_bytes) std::atomic<std::uint64_t> head_{0};
  Block* head_block_;
};

}  // namespace loopyard::detail
