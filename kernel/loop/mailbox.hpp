#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include <loopyard/loop_policies.hpp>

#include "loop/slot_queue.hpp"
#include "loop/waker.hpp"
#include "support/spin_lock.hpp"

namespace loopyard::detail {

/// A loop's tasks: the queue, its bound, and waking the loop. Every task that it takes comes out again.
class Mailbox {
 public:
  enum class Offer : std::uint8_t { taken, full, closed };
  enum class Wake : bool { no, yes };

  Mailbox(int max_pending, const TaskQueueFactory& factory, Waker& waker);
  ~Mailbox();

  /// A user's task. Unless it is taken, it stays with the caller. [any thread]
  Offer offer(Task& task, Wake wake) noexcept {
    if (max_pending_ != 0 && !reserve()) return Offer::full;
    return push(task, wake) ? Offer::taken : Offer::closed;
  }

  /// One of the engine's own, which the bound does not count. [any thread]
  bool post(Task& task) noexcept {
    task.tagged_ |= Task::essential_tag;
    return push(task, Wake::yes);
  }

  /// Moves the next task into `empty`. [loop thread]
  bool pop(Task& empty) noexcept {
    const std::lock_guard lock(consumer_);
    if (unusual_) [[unlikely]] {
      return pop_unusual(empty);
    }
    return slots_.pop(empty);
  }

  [[nodiscard]] static bool is_essential(const Task& task) noexcept {
    return (task.tagged_ & Task::essential_tag) != 0;
  }

  /// Takes away the users' tasks, even while the loop is stuck in one, and leaves the engine's own. [any thread]
  [[nodiscard]] std::vector<Task> take_users_tasks();

  /// Counts a task from the moment that a producer has claimed its place. [any thread]
  [[nodiscard]] std::size_t size() const noexcept {
    // In this order, so that a task on its way from the queue to `kept_` is not missed.
    const std::size_t queued = custom_ ? custom_size_.load() & ~closed_flag : slots_.size();
    return queued + kept_size_.load();
  }

  /// Refuses everything from now on. What was taken is still to be popped.
  void close() noexcept;

  [[nodiscard]] std::size_t max_pending() const noexcept { return max_pending_; }
  [[nodiscard]] PagePool& pool() noexcept { return slots_.pool(); }

 private:
  static constexpr std::size_t closed_flag = ~(~std::size_t{0} >> 1);

  bool push(Task& task, Wake wake) noexcept {
    if (custom_) [[unlikely]] {
      return push_custom(task, wake);
    }
    const SlotQueue::Claim claim = slots_.claim();
    if (claim.slot == nullptr) return false;
    // The loop cannot end while a claim is open, but may as soon as it is published.
    const Ref<Waker> sleeper = wake == Wake::yes ? waker_.claim() : Ref<Waker>();
    claim.publish(task);
    if (sleeper) sleeper->signal();
    return true;
  }

  bool reserve() noexcept;
  bool push_custom(Task& task, Wake wake) noexcept;
  bool pop_unusual(Task& empty) noexcept;
  bool pop_queued(Task& empty) noexcept;

  // Read by producers, and never changed.
  Waker& waker_;
  const std::size_t max_pending_;  // zero for no bound
  const std::unique_ptr<TaskQueue> custom_;

  SlotQueue slots_;

  SpinLock consumer_;
  bool unusual_;           // there is more to a pop than `slots_`
  std::deque<Task> kept_;  // what `take_users_tasks` left
  std::atomic<std::size_t> kept_size_{0};

  alignas(contention_bytes) std::atomic<std::size_t> users_tasks_{0};  // counted only if there is a bound
  std::atomic<std::size_t> custom_size_{0};
  std::atomic<std::size_t> custom_pushers_{0};
};

}  // namespace loopyard::detail
