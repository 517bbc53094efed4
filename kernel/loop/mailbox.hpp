#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include <loopyard/loop_policies.hpp>

#include "loop/delay_probe.hpp"
#include "loop/own_queue.hpp"
#include "loop/slot_queue.hpp"
#include "loop/waker.hpp"
#include "support/asymmetric_fence.hpp"
#include "support/spin_lock.hpp"

namespace loopyard::detail {

/// A loop's tasks: the queue, its bound, and waking the loop. Every task that it takes comes out again.
///
/// As a rule the loop is alone at the consumer's end, and takes no lock. A bound, a user's queue, closing or
/// `take_users_tasks` makes the mailbox guarded for good: then all pushes are shared, and each pop takes a lock.
class Mailbox {
 public:
  enum class Offer : std::uint8_t { taken, full, closed };

  /// Who is pushing, and so whether the loop must be woken.
  enum class From : std::uint8_t { loop, elsewhere, elsewhere_lazily };

  Mailbox(int max_pending, const TaskQueueFactory& factory, Waker& waker, const Clock* clock);
  ~Mailbox();

  /// A user's task. Unless it is taken, it stays with the caller. [any thread]
  Offer offer(Task& task, From from) noexcept {
    if (max_pending_ != 0 && !reserve()) return Offer::full;
    return push(task, from) ? Offer::taken : Offer::closed;
  }

  /// One of the engine's own, which the bound does not count. [any thread]
  bool post(Task& task, From from) noexcept {
    task.tagged_ |= Task::essential_tag;
    return push(task, from);
  }

  /// Moves the next task into `empty`. [loop thread]
  bool pop(Task& empty) noexcept {
    if (!enter_alone()) [[unlikely]] {
      return pop_guarded(empty);
    }
    const bool popped = own_.pop(empty, slots_.head()) || pop_shared(empty);
    leave_alone();
    return popped;
  }

  /// Grows with each task from another thread that is popped. [loop thread]
  [[nodiscard]] std::uint64_t shared_pops() const noexcept { return slots_.head(); }

  [[nodiscard]] static bool is_essential(const Task& task) noexcept {
    return (task.tagged_ & Task::essential_tag) != 0;
  }

  /// Takes away the users' tasks, even while the loop is stuck in one, and leaves the engine's own. [any thread]
  [[nodiscard]] std::vector<Task> take_users_tasks();

  /// Counts a task from the moment that a producer has claimed its place. [any thread]
  [[nodiscard]] std::size_t size() const noexcept {
    // In this order, so that a task on its way from the queue to `kept_` is not missed.
    const std::size_t queued = custom_ ? custom_size_.load() & ~closed_flag : slots_.size();
    return queued + own_.size() + kept_size_.load();
  }

  /// Refuses everything from now on. What was taken is still to be popped.
  void close() noexcept;

  [[nodiscard]] std::size_t max_pending() const noexcept { return max_pending_; }
  [[nodiscard]] DelayProbe& probe() noexcept { return probe_; }
  [[nodiscard]] Duration delay(TimePoint now) const noexcept { return probe_.delay(now); }
  [[nodiscard]] PagePool& pool() noexcept { return slots_.pool(); }

 private:
  static constexpr std::size_t closed_flag = ~(~std::size_t{0} >> 1);

  bool enter_alone() noexcept {
    fence_.raise(is_inside_, true);
    if (!is_guarded_.load()) [[likely]] {
      return true;
    }
    leave_alone();
    return false;
  }
  void leave_alone() noexcept { is_inside_.store(false, std::memory_order_release); }

  bool push(Task& task, From from) noexcept {
    if (from != From::loop || !enter_alone()) return push_shared(task, from == From::elsewhere);
    own_.push(task, slots_.tail());
    leave_alone();
    return true;
  }

  bool push_shared(Task& task, bool wakes) noexcept {
    if (custom_) [[unlikely]] {
      return push_custom(task, wakes);
    }
    const SlotQueue::Claim claim = slots_.claim();
    if (claim.slot == nullptr) return false;
    // The loop cannot end while a claim is open, but may as soon as it is published.
    const Ref<Waker> sleeper = wakes ? waker_.claim() : Ref<Waker>();
    if (wakes) begin_timing(task, claim.position);  // a lazy task is meant to wait
    claim.publish(task);
    if (sleeper) sleeper->signal();
    return true;
  }

  bool pop_shared(Task& empty) noexcept {
    if (!slots_.pop(empty)) return false;
    end_timing(empty);
    return true;
  }

  void begin_timing(Task& task, std::uint64_t position) noexcept {
    if (probe_.begin(position)) task.tagged_ |= Task::timed_tag;
  }
  void end_timing(Task& task) noexcept {
    if ((task.tagged_ & Task::timed_tag) == 0) [[likely]] {
      return;
    }
    task.tagged_ ^= Task::timed_tag;
    probe_.end();
  }

  bool reserve() noexcept;
  bool push_custom(Task& task, bool wakes) noexcept;
  bool pop_guarded(Task& empty) noexcept;
  bool pop_queued(Task& empty) noexcept;

  // Read by producers, and seldom changed.
  Waker& waker_;
  const std::size_t max_pending_;  // zero for no bound
  const std::unique_ptr<TaskQueue> custom_;
  DelayProbe probe_;

  SlotQueue slots_;

  OwnQueue own_{slots_.pool()};
  const AsymmetricFence fence_;
  std::atomic<bool> is_inside_{false};  // the loop is at the consumer's end, without the lock
  std::atomic<bool> is_guarded_;
  SpinLock consumer_;
  std::deque<Task> kept_;  // what `take_users_tasks` left
  std::atomic<std::size_t> kept_size_{0};

  alignas(contention_bytes) std::atomic<std::size_t> users_tasks_{0};  // counted only if there is a bound
  std::atomic<std::size_t> custom_size_{0};
  std::atomic<std::size_t> custom_pushers_{0};
  std::atomic<std::uint64_t> custom_pushes_{0};
};

}  // namespace loopyard::detail
