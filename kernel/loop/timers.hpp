#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include <loopyard/detail/future_core.hpp>

#include "loop/timer_wheel.hpp"
#include "loop/waker.hpp"

namespace loopyard::detail {

/// A loop's timers. Other threads leave theirs in an inbox, not the task queue, so that all have one order.
/// [loop thread, unless it says otherwise]
class Timers {
 public:
  Timers(TimePoint now, Waker& waker) noexcept : waker_(waker), wheel_(now) {}

  /// For the engine's own timers, which may be armed already.
  void arm(Timer& timer, TimePoint deadline);
  void disarm(Timer& timer) noexcept {
    if (timer.is_armed()) wheel_.remove(timer);
  }

  /// For users' timers, whose deadline is set. `add` is for the first time, when it takes its place in the order.
  void add(Timer& timer);
  void put(Timer& timer);
  void cancel(Timer& timer) noexcept;

  /// Both return false once the inbox is closed. [any thread]
  bool add_from_elsewhere(Timer& timer) { return send({&timer, {}}, timer.deadline()); }
  bool cancel_from_elsewhere(Timer& timer, FutureCore& future) {
    return send({&timer, Ref(&future)}, TimePoint::min());
  }

  /// Expires a bounded number of due timers.
  void expire(TimePoint now);

  [[nodiscard]] bool has_mail() const noexcept { return has_mail_.load(); }

  void cancel_users_timers();
  void close_inbox();

  [[nodiscard]] TimerWheel& wheel() noexcept { return wheel_; }

 private:
  struct Request {
    Timer* timer;
    Ref<FutureCore> cancelled;  // empty in a request to add
  };

  bool send(Request request, TimePoint needed_by);
  void collect();

  Waker& waker_;
  bool may_have_users_timers_ = false;
  TimerWheel wheel_;

  std::mutex mutex_;
  std::vector<Request> inbox_;
  bool closed_ = false;
  std::atomic<bool> has_mail_{false};
};

/// One of the engine's own timers, which calls a member function of its owner.
template <class Owner, void (Owner::*OnExpiry)() noexcept>
class MemberTimer final : public Timer {
 public:
  explicit MemberTimer(Owner& owner) noexcept : owner_(&owner) {}
  void expire() noexcept override { (owner_->*OnExpiry)(); }

 private:
  Owner* owner_;
};

}  // namespace loopyard::detail
