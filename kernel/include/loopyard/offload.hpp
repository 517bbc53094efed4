#pragma once

#include <type_traits>
#include <utility>

#include <loopyard/event_executor.hpp>
#include <loopyard/future.hpp>

namespace loopyard {

namespace detail {

/// Runs `completion` on `home`, or here if that has ended.
void complete_on(Home& home, Task completion) noexcept;

/// Runs a callable, and sends its outcome to the future's home as a task, so that outcomes arrive in order.
template <class T, class Callable>
struct Offloaded {
  Offloaded(Promise<T> result, Callable&& moved) : promise(std::move(result)), callable(std::move(moved)) {}
  Offloaded(Offloaded&&) = default;  // NOLINT(performance-noexcept-move-constructor): as the callable's is
  ~Offloaded() {
    if (const Future<T> unstarted = promise.future(); unstarted.is_valid()) unstarted.cancel();
  }

  void operator()() {
    const Promise<T> result = std::move(promise);
    if (result.set_uncancellable()) complete_on(*result.future().state().home(), run(result));
  }

  Task run(const Promise<T>& result) {
    try {
      if constexpr (std::is_void_v<T>) {
        callable();
        return [result] { result.try_success(); };
      } else {
        return [value = callable(), result]() mutable { result.try_success(std::move(value)); };
      }
    } catch (...) {
      return [result, failure = Failure::current()] { result.try_failure(failure); };
    }
  }

  Promise<T> promise;
  Callable callable;
};

}  // namespace detail

/// Sends blocking work to another group, normally one with `no_transport`, and brings each result back.
/// Calls through one offloader run one at a time and complete in the order made. Each offloader takes the group's
/// `next()` loop, so many of them spread over it. Dropping one cancels nothing. [any thread]
class Offloader {
 public:
  /// Results come back on the loop that called `submit`, or stay on the worker if no loop did.
  explicit Offloader(EventExecutor& workers) noexcept;

  /// Results come back on `replies`: one loop of a group, or a channel's `executor()` wherever the channel has moved.
  /// An executor of the program's own must run tasks in order, and outlive the calls and their listeners.
  Offloader(EventExecutor& workers, Executor& replies);

  /// Cancelling the future before `work` starts skips it. Throws `RejectedExecution` if the worker refuses.
  template <class Callable>
  Future<detail::ResultOf<Callable>> submit(Callable work, Site site = Site::here()) const {
    using Result = detail::ResultOf<Callable>;
    detail::require_callable(work, "Offloader::submit");
    Promise<Result> promise(&reply_home());
    Future<Result> future = promise.future();
    worker_->execute({detail::Offloaded<Result, Callable>(std::move(promise), std::move(work)), site});
    return future;
  }

 private:
  [[nodiscard]] detail::Home& reply_home() const noexcept;

  Executor* worker_;
  detail::Ref<detail::Home> worker_home_;
  detail::Ref<detail::Home> replies_;
};

}  // namespace loopyard
