#include "loop/timers.hpp"

#include <loopyard/scheduled_future.hpp>

#include "loop/loop.hpp"

namespace loopyard::detail {
namespace {

constexpr int most_expiries_a_turn = 1024;

/// Beyond this many in the inbox, the loop is woken even for timers that are far off.
constexpr std::size_t most_waiting_requests = 1024;

Loop& loop_of(const FutureCore& future) noexcept { return static_cast<Loop&>(*future.home()); }

}  // namespace

void Timers::arm(Timer& timer, TimePoint deadline) {
  disarm(timer);
  timer.set_deadline(deadline);
  wheel_.add(timer);
}

void Timers::add(Timer& timer) {
  if (has_mail()) collect();  // those were scheduled first
  put(timer);
}

void Timers::put(Timer& timer) {
  may_have_users_timers_ = true;
  wheel_.add(timer);
}

// One that is not armed is in the inbox, in the task queue or running, and is released from there.
void Timers::cancel(Timer& timer) noexcept {
  if (!timer.is_armed()) return;
  wheel_.remove(timer);
  timer.release();
}

bool Timers::send(Request request, TimePoint needed_by) {
  Ref<Waker> sleeper;
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    inbox_.push_back(std::move(request));
    if (inbox_.size() == 1) has_mail_.store(true);
    sleeper = waker_.claim(inbox_.size() < most_waiting_requests ? needed_by : TimePoint::min());
  }
  if (sleeper) sleeper->signal();
  return true;
}

void Timers::collect() {
  std::vector<Request> requests;
  {
    const std::lock_guard lock(mutex_);
    requests.swap(inbox_);
    has_mail_.store(false);
  }
  for (const Request& request : requests) {
    if (request.cancelled) {
      cancel(*request.timer);
    } else if (request.timer->user_future()->is_done()) {
      request.timer->release();
    } else {
      put(*request.timer);
    }
  }
}

void Timers::expire(TimePoint now) {
  if (has_mail()) collect();
  for (int expired = 0; expired < most_expiries_a_turn; ++expired) {
    Timer* const due = wheel_.pop_due(now);
    if (due == nullptr) break;
    due->expire();
  }
}

void Timers::cancel_users_timers() {
  if (has_mail()) collect();
  if (!std::exchange(may_have_users_timers_, false)) return;
  // Counted first, since one's listener may cancel and drop another.
  std::vector<Request> armed;
  for (Timer* timer : wheel_.all()) {
    if (FutureCore* future = timer->user_future()) armed.push_back({timer, Ref(future)});
  }
  for (const Request& request : armed) {
    request.cancelled->cancel();
    cancel(*request.timer);  // in case another thread's cancel won
  }
}

void Timers::close_inbox() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void start_timer(Timer& timer, FutureCore& future, Duration delay) {
  Loop& loop = loop_of(future);
  if (loop.is_shutdown()) loop.throw_shut_down();
  timer.set_deadline(after(loop.now(), delay));
  future.add_ref_unshared();
  if (loop.in_event_loop()) return loop.timers().add(timer);
  if (loop.timers().add_from_elsewhere(timer)) return;
  future.drop_ref();
  loop.throw_shut_down();
}

void repeat_timer(Timer& timer, FutureCore& future, Repeat repeat, Duration period) noexcept {
  Loop& loop = loop_of(future);
  if (loop.is_shutting_down()) future.cancel();
  if (future.is_done()) return timer.release();
  timer.set_deadline(after(repeat == Repeat::at_fixed_rate ? timer.deadline() : loop.now(), period));
  // If another thread cancels it just now, its request is collected only after this.
  loop.timers().put(timer);
}

void cancel_timer(Timer& timer, FutureCore& future) noexcept {
  Loop& loop = loop_of(future);
  if (loop.in_event_loop()) {
    loop.timers().cancel(timer);
  } else {
    loop.timers().cancel_from_elsewhere(timer, future);
  }
}

void queue_due_timer(FutureCore& future, Task run) noexcept { loop_of(future).post(run); }

Duration time_until(const Timer& timer, const FutureCore& future) noexcept {
  return std::max(timer.deadline() - loop_of(future).now(), Duration::zero());
}

}  // namespace loopyard::detail
