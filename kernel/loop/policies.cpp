#include <loopyard/event_loop.hpp>
#include <loopyard/loop_policies.hpp>

#include "support/report.hpp"

namespace loopyard {
namespace {

[[noreturn]] void throw_full(const EventLoop& loop) {
  throw RejectedExecution(
      fmt::format("the task queue of {} is full: submit less, or raise max_pending_tasks", loop.name()),
      std::make_error_code(std::errc::resource_unavailable_try_again));
}

SelectStrategy polling_for(const char* name, Duration spin, Duration caller_spin) {
  SelectStrategy strategy = [spin](const SelectState& state) {
    return state.idle_for < spin ? Select::poll : Select::block;
  };
  strategy.name = name;
  strategy.caller_spin = caller_spin;
  return strategy;
}

}  // namespace

SelectStrategy::SelectStrategy(std::string_view strategy) {
  if (strategy == "busy_wait") {
    *this = busy_wait();
  } else if (strategy == "adaptive") {
    *this = adaptive();
  } else if (strategy != "block") {
    detail::throw_bad_argument("the select strategy is \"{}\", but must be block, busy_wait or adaptive", strategy);
  }
}

SelectStrategy SelectStrategy::busy_wait() { return polling_for("busy_wait", forever, adaptive().caller_spin); }

SelectStrategy SelectStrategy::adaptive(Delay spin) {
  const Duration time = spin;
  if (time < Duration::zero()) detail::throw_bad_argument("the spin is {} ns, but must not be negative", time.count());
  return polling_for("adaptive", time, time);
}

RejectionHandler reject() {
  return [](const Task& /*task*/, EventLoop& loop) { throw_full(loop); };
}

RejectionHandler backoff(int retries, Delay pause) {
  const Duration time = pause;
  if (retries <= 0) detail::throw_bad_argument("backoff's retries are {}, but must be positive", retries);
  if (time < Duration::zero())
    detail::throw_bad_argument("backoff's pause is {} ns, but must not be negative", time.count());
  return [retries, time](Task task, EventLoop& loop) {
    for (int retry = 0; retry < retries && !loop.in_event_loop(); ++retry) {
      Task wake = [] {};  // the queue may be full of lazy tasks
      loop.home().post(wake);
      std::this_thread::sleep_for(time);
      if (loop.try_execute(task)) return;
    }
    throw_full(loop);
  };
}

}  // namespace loopyard
