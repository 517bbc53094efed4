#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <loopyard/detail/activity.hpp>
#include <loopyard/log.hpp>
#include <loopyard/time.hpp>

#include "support/asymmetric_fence.hpp"
#include "support/counter.hpp"

namespace loopyard::detail {

class Pulse;

/// One thread for an engine, which reports loops that are blocked. It looks when a turn would reach the limit, and
/// once every loop has rested for that long it sleeps until one works again. [any thread]
class Watchdog : public std::enable_shared_from_this<Watchdog> {
 public:
  explicit Watchdog(std::shared_ptr<Log> log) noexcept : log_(std::move(log)) {}

  [[nodiscard]] Duration limit() const noexcept { return limit_.load(std::memory_order_relaxed); }
  void set_limit(Duration limit) noexcept;

  /// The thread runs from a group's `enlist` until the last group's `dismiss`, which joins it. One that is writing to
  /// the log ends by itself instead, since the caller may be inside the log's sink, on that very thread or in its way.
  void enlist();
  void dismiss() noexcept;

 private:
  friend class Pulse;

  void run() noexcept;
  void rouse() noexcept;
  [[nodiscard]] bool has_any_worked() noexcept;
  void park(std::unique_lock<std::mutex>& lock);
  void inspect(std::unique_lock<std::mutex>& lock);

  const std::shared_ptr<Log> log_;
  std::atomic<Duration> limit_{};
  std::atomic<bool> is_parked_{false};
  const AsymmetricFence fence_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Pulse*> pulses_;
  std::size_t groups_ = 0;
  std::size_t reports_under_way_ = 0;
  std::thread thread_;  // one that finds another here, or none, ends
};

/// A loop as its watchdog sees it. [loop thread, unless it says otherwise]
class Pulse {
 public:
  /// Nothing is watched if `watchdog` is null. `name` lasts as long as this.
  Pulse(std::shared_ptr<Watchdog> watchdog, const std::string& name) noexcept
      : watchdog_(std::move(watchdog)), name_(name) {}

  /// The calling thread is the loop's from now on, and then no longer.
  void enter();
  void leave() noexcept;

  void begin_turn(TimePoint now) noexcept {
    if (!watchdog_) return;
    watchdog_->fence_.raise(state_, now.time_since_epoch().count());
    if (watchdog_->is_parked_.load()) [[unlikely]] {
      watchdog_->rouse();
    }
  }
  void end_turn() noexcept {
    state_.store(state_.load(std::memory_order_relaxed) | resting_flag, std::memory_order_relaxed);
  }

  // [any thread]
  [[nodiscard]] Duration blocked_for(TimePoint now) const noexcept;
  [[nodiscard]] std::uint64_t stalls() const noexcept { return stalls_.get(); }

 private:
  friend class Watchdog;

  static constexpr Duration::rep resting_flag = Duration::min().count();

  /// `never` between turns.
  [[nodiscard]] TimePoint turn_start() const noexcept {
    const Duration::rep state = state_.load(std::memory_order_relaxed);
    return state < 0 ? never : TimePoint(Duration(state));
  }

  const std::shared_ptr<Watchdog> watchdog_;
  const std::string& name_;
  std::atomic<Duration::rep> state_{resting_flag};  // the start of the latest turn, with the flag once that is over

  // The watchdog's, under its mutex.
  const Activity* activity_ = nullptr;
  Duration::rep seen_ = resting_flag;
  TimePoint reported_turn_ = never;
  Duration reported_length_{};
  Counter<std::uint64_t> stalls_;
};

}  // namespace loopyard::detail
