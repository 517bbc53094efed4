#include <loopyard/event_loop_group.hpp>

#include "support/report.hpp"

namespace loopyard {
namespace {

void check_shutdown_times(Duration quiet, Duration timeout) {
  if (quiet < Duration::zero())
    detail::throw_bad_argument("the quiet period is {} ns, but must not be negative", quiet.count());
  if (timeout < quiet) {
    detail::throw_bad_argument("the timeout is {} ns, but must be at least the quiet period of {} ns", timeout.count(),
                               quiet.count());
  }
}

}  // namespace

Future<void> EventExecutor::shutdown_gracefully(Delay quiet, Delay timeout) {
  check_shutdown_times(quiet, timeout);
  Future<void> terminated = termination_future();
  begin_graceful_shutdown(quiet, timeout);
  return terminated;
}

bool EventExecutor::await_termination(Delay timeout) const {
  if (in_event_loop()) throw BlockingOperation("await_termination was called on a loop that it would wait for");
  return termination_future().wait_for(timeout);
}

detail::Target EventExecutor::next_target() noexcept {
  EventLoop& loop = next();
  return {loop, loop.home()};
}

detail::Target EventExecutor::batch_target(const char* call) {
  if (in_event_loop()) throw RejectedExecution(fmt::format("{} was called on a loop that it would block", call));
  return next_target();
}

void EventExecutor::check_period(Duration initial_delay, Duration period) {
  if (initial_delay < Duration::zero()) {
    detail::throw_bad_argument("the initial delay is {} ns, but must not be negative", initial_delay.count());
  }
  if (period <= Duration::zero())
    detail::throw_bad_argument("the period is {} ns, but must be positive", period.count());
}

EventLoop& EventLoopGroup::operator[](std::size_t index) const {
  if (index >= size())
    throw std::out_of_range(fmt::format("group {} has {} loops, so no loop {}", name(), size(), index));
  return *loops()[index];
}

}  // namespace loopyard
