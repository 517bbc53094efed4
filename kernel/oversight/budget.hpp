#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "support/counter.hpp"
#include "support/report.hpp"

namespace loopyard::detail {

class Backlog;
class Loop;

/// An engine's limit on the bytes that all its channels hold. Past it, each loop is asked to evict its own largest
/// holders, sparing any with less than half of the largest anywhere. A quarter further is the ceiling. Past that no
/// loop may grow, whatever it must evict, so that the limit holds even if the largest holder's loop is blocked.
/// [any thread]
class Budget {
 public:
  /// Zero is none.
  [[nodiscard]] std::size_t limit() const noexcept { return limit_.load(std::memory_order_relaxed); }
  void set_limit(std::size_t bytes) noexcept;

 private:
  friend class Backlog;

  /// Whether more than so many eighths of the limit are held.
  [[nodiscard]] bool exceeds(std::size_t eighths, std::size_t more = 0) const noexcept {
    return limit() != 0 && (total_.load(std::memory_order_relaxed) + more) / eighths > limit() / 8;
  }
  void ask_for_room(const Backlog* except = nullptr) noexcept;
  [[nodiscard]] std::size_t largest_holder(const Backlog& except) noexcept;

  std::atomic<std::size_t> limit_{0};
  std::atomic<std::size_t> total_{0};
  std::atomic<std::size_t> in_transit_{0};  // apart, since evicting those that hold bytes would not lessen it
  std::mutex mutex_;
  std::vector<Backlog*> backlogs_;
  Counter<std::size_t> loops_;  // their number, which is read without the mutex
};

/// The bytes that one loop's channels hold. [loop thread, unless it says otherwise]
class Backlog {
 public:
  Backlog(Loop& loop, std::shared_ptr<Budget> budget) noexcept : loop_(loop), budget_(std::move(budget)) {}

  /// The loop starts, and ends. [any thread]
  void join();
  void leave() noexcept;

  /// One channel held `before`, and now holds `now`.
  void change(std::size_t before, std::size_t now) noexcept {
    const std::size_t bytes = bytes_.get() + now - before;
    bytes_.set(bytes);
    if (now > largest_.get()) largest_.set(now);
    if (bytes - told_.get() > slack) [[unlikely]] {  // which wraps if there are fewer
      tell_budget();
    }
  }

  /// The engine is past its ceiling, and this loop has added to that.
  [[nodiscard]] bool is_overgrown() const noexcept { return bytes() > under_ceiling_ + slack && budget_->exceeds(10); }

  /// What the loop may keep for reuse, beside what its channels hold: its share of a quarter of the limit.
  [[nodiscard]] std::size_t spare_allowance() const noexcept {
    return budget_->limit() != 0 ? budget_->limit() / 4 / std::max<std::size_t>(budget_->loops_.get(), 1) : SIZE_MAX;
  }

  /// Warns too, once a minute.
  void count_eviction() noexcept;

  // [any thread]

  /// Bytes in transit wait for a task of the loop: other threads' writes, and the input that the handlers of closed
  /// channels keep until they are removed.
  void change_in_transit(std::size_t before, std::size_t now) noexcept;

  /// Whether the loop has some already, and with `more` of them the engine is past its ceiling.
  [[nodiscard]] bool is_behind(std::size_t more = 0) const noexcept {
    return in_transit_.load(std::memory_order_relaxed) > slack &&
           budget_->exceeds(10, budget_->in_transit_.load(std::memory_order_relaxed) + more);
  }

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_.get(); }
  [[nodiscard]] std::uint64_t evictions() const noexcept { return evictions_.get(); }

 private:
  friend class Budget;

  /// How far the engine's total may be short for each loop, so that ordinary traffic writes nothing that loops share.
  /// It is never over, or a channel could be evicted for bytes that have gone.
  static constexpr std::size_t slack = 128 << 10;

  void tell_budget() noexcept;
  void update_total(std::size_t untold = 0) noexcept;
  void make_room();

  Loop& loop_;
  const std::shared_ptr<Budget> budget_;
  Counter<std::size_t> told_;
  std::size_t under_ceiling_ = 0;  // what it held when it last found the engine there
  Counter<std::size_t> bytes_;
  Counter<std::size_t> largest_;  // no channel holds more, and `make_room` makes it exact
  Counter<std::uint64_t> evictions_;
  WarningPace warnings_;
  std::atomic<std::size_t> in_transit_{0};
  std::atomic<bool> is_asked_{false};
};

}  // namespace loopyard::detail
