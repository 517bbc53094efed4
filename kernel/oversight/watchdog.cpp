#include "oversight/watchdog.hpp"

#include <algorithm>

#include "oversight/culprit.hpp"
#include "support/host.hpp"
#include "support/report.hpp"
#include "support/timed_wait.hpp"

namespace loopyard::detail {

void Pulse::enter() {
  if (!watchdog_) return;
  const std::lock_guard lock(watchdog_->mutex_);
  activity_ = &activity;
  watchdog_->pulses_.push_back(this);
}

void Pulse::leave() noexcept {
  end_turn();
  if (!watchdog_) return;
  const std::lock_guard lock(watchdog_->mutex_);
  std::erase(watchdog_->pulses_, this);
}

Duration Pulse::blocked_for(TimePoint now) const noexcept {
  const TimePoint start = turn_start();
  const bool is_blocked = start != never && watchdog_->limit() != Duration::zero() && now - start >= watchdog_->limit();
  return is_blocked ? now - start : Duration::zero();
}

void Watchdog::set_limit(Duration limit) noexcept {
  limit_.store(limit, std::memory_order_relaxed);
  rouse();
}

void Watchdog::enlist() {
  const std::lock_guard lock(mutex_);
  if (groups_ == 0) thread_ = std::thread([self = shared_from_this()] { self->run(); });
  ++groups_;
}

void Watchdog::dismiss() noexcept {
  std::unique_lock lock(mutex_);
  if (--groups_ != 0) return;
  std::thread ending = std::move(thread_);
  const bool can_wait = reports_under_way_ == 0;
  lock.unlock();
  changed_.notify_all();
  can_wait ? ending.join() : ending.detach();
}

void Watchdog::rouse() noexcept {
  {
    const std::lock_guard lock(mutex_);
    is_parked_.store(false);
  }
  changed_.notify_all();
}

void Watchdog::run() noexcept {
  name_this_thread("watchdog");
  std::unique_lock lock(mutex_);
  while (thread_.get_id() == std::this_thread::get_id()) {
    if (limit() == Duration::zero()) {
      changed_.wait(lock);
    } else if (has_any_worked()) {
      inspect(lock);
    } else {
      park(lock);
    }
  }
}

/// Since the last call, or right now.
bool Watchdog::has_any_worked() noexcept {
  bool any = false;
  for (Pulse* pulse : pulses_) {
    const Duration::rep state = pulse->state_.load();
    any |= std::exchange(pulse->seen_, state) != state || state >= 0;
  }
  return any;
}

// A loop raises its state and then looks at the flag. This does the reverse, so one of the two sees the other.
void Watchdog::park(std::unique_lock<std::mutex>& lock) {
  is_parked_.store(true);
  fence_.flush_other_threads();
  if (std::ranges::all_of(pulses_, [](const Pulse* pulse) { return pulse->state_.load() == pulse->seen_; })) {
    changed_.wait(lock);
  }
  is_parked_.store(false);
}

/// Reports one loop that is due, or else sleeps until one could be.
void Watchdog::inspect(std::unique_lock<std::mutex>& lock) {
  const TimePoint now = std::chrono::steady_clock::now();
  TimePoint next = after(now, limit());
  for (Pulse* pulse : pulses_) {
    const TimePoint start = pulse->turn_start();
    if (start == never) continue;
    const bool is_known = start == pulse->reported_turn_;
    const TimePoint due = after(start, is_known ? 2 * pulse->reported_length_ : limit());
    next = std::min(next, due);
    if (due > now) continue;

    const std::string culprit = describe_culprit(*pulse->activity_);
    if (pulse->turn_start() != start) continue;  // whatever it runs now is not to blame
    pulse->reported_turn_ = start;
    pulse->reported_length_ = now - start;
    if (!is_known) pulse->stalls_.add(1);
    const std::string name = pulse->name_;
    ++reports_under_way_;
    lock.unlock();  // a sink may take its time, or call the engine
    report(*log_, LogLevel::warning, "{} has been blocked for {} ms {}", name,
           std::chrono::duration_cast<std::chrono::milliseconds>(now - start).count(), culprit);
    lock.lock();
    --reports_under_way_;
    return;
  }
  wait_towards(changed_, lock, next);
}

}  // namespace loopyard::detail
