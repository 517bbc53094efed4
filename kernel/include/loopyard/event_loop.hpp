#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include <loopyard/detail/residents.hpp>
#include <loopyard/event_executor.hpp>
#include <loopyard/loop_stats.hpp>
#include <loopyard/transport_provider.hpp>
#include <loopyard/watch.hpp>

namespace loopyard {

class EventLoopGroup;

namespace detail {

/// The loop that is running on this thread. Every write looks here, hence the cheapest kind of thread-local.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local EventLoop* current_loop;

}  // namespace detail

/// One thread with a task queue, timers and a transport. It lives as long as its group. [any thread]
class EventLoop : public EventExecutor {
 public:
  /// The loop that the caller is running on, or null.
  [[nodiscard]] static EventLoop* current() noexcept { return detail::current_loop; }

  using EventExecutor::next;
  [[nodiscard]] EventLoop& next(const Hint& /*hint*/) noexcept final { return *this; }
  [[nodiscard]] bool in_event_loop() const noexcept final { return detail::current_loop == this; }

  [[nodiscard]] virtual EventLoopGroup& group() const noexcept = 0;

  /// Its place in its group, from 0.
  [[nodiscard]] virtual std::size_t index() const noexcept = 0;

  /// The group's name and the loop's number, from 1, as in `workers-1`. Its thread has this name too.
  [[nodiscard]] virtual const std::string& name() const noexcept = 0;

  [[nodiscard]] virtual int io_ratio() const noexcept = 0;
  [[nodiscard]] virtual LoopStats stats() const noexcept = 0;

  /// Like `execute`, but a full queue leaves `task` with the caller and gives false. For rejection handlers.
  [[nodiscard]] virtual bool try_execute(Task& task) = 0;

  /// Runs `task` once, when this turn's I/O and tasks are over.
  virtual void execute_after_turn(Task task) = 0;

  /// Calls `on_ready` on the loop for as long as `descriptor` is ready, as with a pipe or a database client.
  /// The descriptor stays the caller's, and must stay open until the watch's `stop()` has completed.
  [[nodiscard]] virtual Future<Watch> watch(int descriptor, Readiness interest, std::function<void(Readiness)> on_ready,
                                            Site site = Site::here()) = 0;

  /// For the library's own headers. `residents` is for the loop's thread.
  [[nodiscard]] virtual detail::Home& home() noexcept = 0;
  [[nodiscard]] virtual detail::Residents& residents() noexcept = 0;
};

/// A loop that starts no thread. The thread that made it drives it, and waiting there on one of its futures does too.
class ManualLoop : public EventLoop {
 public:
  /// Runs one turn: waits up to `max_wait` for work, then does I/O, timers and tasks. Returns whether there was any.
  virtual bool run_once(Delay max_wait) = 0;
};

}  // namespace loopyard
