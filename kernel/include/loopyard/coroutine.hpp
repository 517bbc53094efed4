#pragma once

#include <type_traits>
#include <utility>

#include <loopyard/detail/awaiters.hpp>
#include <loopyard/event_loop.hpp>
#include <loopyard/future.hpp>

// g++ 12 destroys twice what a lambda or a braced aggregate owns, if that is written inside a `co_await` expression:
//
//   co_await loop.submit([text] { ... });  // crashes
//
//   auto done = loop.submit([text] { ... });
//   co_await done;                         // safe
//
// So on that compiler, awaiting a future that has no name draws a warning. Define LOOPYARD_ALLOW_UNNAMED_AWAIT to
// silence it.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13 && !defined(LOOPYARD_ALLOW_UNNAMED_AWAIT)
#define LOOPYARD_UNNAMED_AWAIT \
  [[deprecated("g++ 12 miscompiles lambdas and aggregates inside co_await; write `auto done = ...; co_await done;`")]]
#else
#define LOOPYARD_UNNAMED_AWAIT
#endif

namespace loopyard {

/// The return type of a coroutine, which may `co_await` a `Future`, `sleep_for` and another `Coroutine`, and always
/// resumes on the loop where it waited. A call does nothing until it is awaited, once; `spawn` starts the outermost.
template <class T = void>
class [[nodiscard]] Coroutine {
 public:
  using Value = T;
  using promise_type = detail::CoroutinePromise<T>;

  explicit Coroutine(promise_type& promise) noexcept : promise_(&promise) {}
  Coroutine(Coroutine&& other) noexcept : promise_(std::exchange(other.promise_, nullptr)) {}
  Coroutine& operator=(Coroutine other) noexcept {
    std::swap(promise_, other.promise_);
    return *this;
  }
  ~Coroutine() {
    if (promise_ != nullptr) promise_->handle.destroy();
  }

  /// Gives what the coroutine returns, or throws what it throws.
  detail::CallAwaiter<T> operator co_await() { return detail::CallAwaiter<T>(release()); }

  /// For the library's own headers: hands the frame to the caller.
  promise_type& release() {
    if (promise_ == nullptr) throw Error("this Coroutine was moved or awaited already; call its function again");
    return *std::exchange(promise_, nullptr);
  }

 private:
  promise_type* promise_;
};

/// Gives the future's value or throws its failure, and does not suspend if it is done.
/// Coroutines of other libraries can await a future too, but must not be destroyed while they do.
template <class T>
detail::FutureAwaiter<T> operator co_await(const Future<T>& future) {
  return detail::FutureAwaiter<T>(future);
}

template <class T>
LOOPYARD_UNNAMED_AWAIT detail::FutureAwaiter<T> operator co_await(const Future<T>&& future) {
  return detail::FutureAwaiter<T>(future);
}

#undef LOOPYARD_UNNAMED_AWAIT

/// `co_await sleep_for(delay)` resumes after `delay` by the loop's clock. Zero lets the loop's other work run first.
[[nodiscard]] inline detail::Sleep sleep_for(Delay delay) noexcept { return detail::Sleep(delay); }

/// Runs the coroutine `closure(arguments...)` on an executor's `next()` loop. The closure and copies of the arguments
/// live until it ends, so its captures and reference parameters are safe. Throws `RejectedExecution`. [any thread]
///
/// Cancelling the future, or the loop's shutdown, unwinds the coroutine where it is suspended: its destructors run, on
/// its loop, and no `catch` does. A future that it was awaiting is left alone. Dropping the future cancels nothing.
template <class Closure, class... Arguments>
auto spawn(detail::Spawner on, Closure closure, Arguments&&... arguments) {
  detail::require_callable(closure, "spawn");
  using Result = typename decltype(closure(std::declval<std::decay_t<Arguments>>()...))::Value;
  if constexpr (sizeof...(Arguments) == 0) {
    auto state = detail::make_ref<detail::Spawned<Result, Closure>>(on.executor.next(), std::move(closure), on.site);
    state->launch();
    return Future<Result>(std::move(state));
  } else {
    // Called from a coroutine, so that an argument which must be converted lives as long as the call too.
    return spawn(
        on,
        [call = std::move(closure), ... copies = std::forward<Arguments>(arguments)]() mutable -> Coroutine<Result> {
          co_return co_await call(std::move(copies)...);
        });
  }
}

}  // namespace loopyard
