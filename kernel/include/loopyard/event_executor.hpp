#pragma once

#include <chrono>
#include <type_traits>
#include <utility>
#include <vector>

#include <loopyard/chooser.hpp>
#include <loopyard/detail/invoke.hpp>
#include <loopyard/future.hpp>
#include <loopyard/scheduled_future.hpp>
#include <loopyard/task.hpp>

namespace loopyard {

class Channel;
class EventLoop;

/// What a loop and a group of loops both do. A group hands each call, even a whole batch, to one `next()` loop.
/// Refusal throws `RejectedExecution`; a bad argument throws `std::invalid_argument`. [any thread]
class EventExecutor : public Executor {
 public:
  /// The loop for the next piece of work. A loop's is itself.
  [[nodiscard]] virtual EventLoop& next(const Hint& hint) noexcept = 0;
  [[nodiscard]] EventLoop& next() noexcept { return next(Hint{}); }

  /// Whether the caller is running on this loop, or on one of this group's.
  [[nodiscard]] virtual bool in_event_loop() const noexcept = 0;

  /// The time by the clock that timers follow.
  [[nodiscard]] virtual TimePoint now() const noexcept = 0;

  // Tasks. If one call returned before another began, their tasks run in that order. A throw is logged.

  /// Queues `task` without waking a loop that sleeps.
  virtual void lazy_execute(Task task) = 0;

  /// Cancelling the future before the task starts skips it.
  template <class Callable>
  auto submit(Callable callable, Site site = Site::here()) {
    return detail::submit_to(next_target(), std::move(callable), site);
  }

  /// The future gives `result` once `task` has run.
  template <class Callable, class Result>
    requires(!std::is_same_v<Result, Site>)
  Future<Result> submit(Callable task, Result result, Site site = Site::here()) {
    detail::require_callable(task, "submit");
    return submit(
        [task = std::move(task), result = std::move(result)]() mutable {
          task();
          return std::move(result);
        },
        site);
  }

  /// Runs a range of callables and waits for them all. Returns their futures in order; at the timeout, those that have
  /// not started are cancelled. Throws `RejectedExecution` on one of the executor's own threads.
  template <class Callables>
  auto invoke_all(Callables&& callables, Delay timeout = forever, Site site = Site::here()) {
    return detail::invoke_all(batch_target("invoke_all"), std::forward<Callables>(callables), timeout, site);
  }

  /// Returns the first result and cancels the rest. Throws the last failure if all fail, `Timeout` at the timeout,
  /// and `RejectedExecution` on one of the executor's own threads.
  template <class Callables>
  auto invoke_any(Callables&& callables, Delay timeout = forever, Site site = Site::here()) {
    return detail::invoke_any(batch_target("invoke_any"), std::forward<Callables>(callables), timeout, site);
  }

  /// A promise whose listeners run on the `next()` loop.
  template <class T = void>
  [[nodiscard]] Promise<T> make_promise() {
    return Promise<T>(&next_target().home);
  }

  // Timers. They never fire early, and fire in order of deadline and then of scheduling.

  template <class Callable>
  auto schedule(Callable callable, Delay delay, Site site = Site::here()) {
    using Result = detail::ResultOf<Callable>;
    return start<Result, detail::OneShot<Result, Callable>>(std::move(callable), delay, site);
  }

  /// Runs are due one `period` apart, and any that were missed happen back to back. A throw ends them.
  template <class Callable>
  ScheduledFuture<void> schedule_at_fixed_rate(Callable task, Delay initial_delay, Delay period,
                                               Site site = Site::here()) {
    return repeat(std::move(task), initial_delay, detail::Repeat::at_fixed_rate, period, site);
  }

  /// Each run is due `delay` after the last one ended. A throw ends them.
  template <class Callable>
  ScheduledFuture<void> schedule_with_fixed_delay(Callable task, Delay initial_delay, Delay delay,
                                                  Site site = Site::here()) {
    return repeat(std::move(task), initial_delay, detail::Repeat::with_fixed_delay, delay, site);
  }

  // Channels.

  /// Gives `channel` to a loop. Its handlers are added, the future succeeds, and then they see it registered and
  /// active.
  Future<void> register_channel(const Channel& channel);
  Future<void> register_channel(const Channel& channel, Promise<void> promise);

  /// The share of a busy loop's time that goes on I/O rather than tasks, from 1 to 100. 100 sets no share.
  virtual void set_io_ratio(int ratio) = 0;

  // Lifecycle. A later call can hasten a shutdown, but never put it off.

  /// Stops accepting, tells handlers, and sends what is queued. Tasks are still taken until none has run for `quiet`.
  /// At `timeout` it becomes `shutdown`. Returns `termination_future()`.
  Future<void> shutdown_gracefully(Delay quiet = std::chrono::seconds(2), Delay timeout = std::chrono::seconds(15));

  /// Refuses new tasks, runs those that are queued, and aborts every channel.
  virtual void shutdown() = 0;

  /// Like `shutdown`, but returns the tasks that have not started. Dropping one cancels its future.
  virtual std::vector<Task> shutdown_now() = 0;

  /// Each holds in the later states too, and of a group when it holds of all its loops.
  [[nodiscard]] virtual bool is_shutting_down() const noexcept = 0;
  [[nodiscard]] virtual bool is_shutdown() const noexcept = 0;
  [[nodiscard]] virtual bool is_terminated() const noexcept = 0;

  [[nodiscard]] virtual Future<void> termination_future() const = 0;

  /// Starts no shutdown. Returns `is_terminated()`; throws `BlockingOperation` on one of the executor's own threads.
  [[nodiscard]] bool await_termination(Delay timeout) const;

  /// A hook runs once, on a loop that is shutting down, after its tasks and in the order added. It may add and remove
  /// others.
  using HookId = std::uint64_t;
  virtual HookId add_shutdown_hook(Task hook) = 0;

  /// Returns false if the hook has started or was removed.
  virtual bool remove_shutdown_hook(HookId hook) = 0;

 protected:
  virtual void begin_graceful_shutdown(Duration quiet, Duration timeout) = 0;

 private:
  [[nodiscard]] detail::Target next_target() noexcept;
  [[nodiscard]] detail::Target batch_target(const char* call);
  static void check_period(Duration initial_delay, Duration period);

  template <class Callable>
  ScheduledFuture<void> repeat(Callable task, Duration initial_delay, detail::Repeat how, Duration period, Site site) {
    check_period(initial_delay, period);
    return start<void, detail::Periodic<Callable>>(std::move(task), initial_delay, site, how, period);
  }

  template <class Result, class State, class Callable, class... Rest>
  ScheduledFuture<Result> start(Callable callable, Duration delay, Rest... rest) {
    detail::require_callable(callable, "schedule");
    auto state = detail::make_ref<State>(&next_target().home, std::move(callable), rest...);
    detail::start_timer(*state, *state, delay);
    return ScheduledFuture<Result>(std::move(state));
  }
};

}  // namespace loopyard
