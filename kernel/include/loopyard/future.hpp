#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <loopyard/detail/future_core.hpp>

namespace loopyard {

template <class T>
class Future;

namespace detail {

template <class T>
Future<T> as_future(const Future<T>&);

/// `T` for a `Future<T>` or anything derived from one; any other type as it is.
template <class Result>
struct Unwrapped {
  using Type = Result;
};
template <class Result>
  requires requires(Result result) { detail::as_future(result); }
struct Unwrapped<Result> {
  using Type = typename Result::Value;
};

[[noreturn]] void throw_empty_callable(const char* where);
[[noreturn]] void throw_empty_future();
[[noreturn]] void throw_already_complete();

/// Gives `task` to `executor`. If that refuses, runs it here, since every listener must run.
void execute_or_run(Executor& executor, Task task);

template <class Callable>
void require_callable(const Callable& callable, const char* where) {
  if (is_empty_callable(callable)) throw_empty_callable(where);
}

}  // namespace detail

/// The outcome of something that finishes later: a value, a failure, or cancellation, which is a kind of failure.
/// A handle: copies share the outcome, and may be used and dropped on any thread, even after their engine.
template <class T>
class Future {
 public:
  using Value = T;

  /// Refers to nothing. Only `is_valid` and assignment work; all else throws `Error`.
  Future() noexcept = default;
  explicit Future(detail::Ref<detail::FutureState<T>> state) noexcept : state_(std::move(state)) {}

  [[nodiscard]] bool is_valid() const noexcept { return static_cast<bool>(state_); }
  [[nodiscard]] bool is_done() const { return state().is_done(); }
  [[nodiscard]] bool is_success() const { return state().status() == Status::succeeded; }
  [[nodiscard]] bool is_cancelled() const { return state().status() == Status::cancelled; }

  /// Why it failed. Empty while it is pending, and after success.
  [[nodiscard]] Failure failure() const { return state().failure(); }

  /// Returns false if the future is done, or its work has started and cannot be stopped.
  bool cancel() const { return state().cancel(); }

  /// Waits, but throws `BlockingOperation` on the future's own loop, where that would never end.
  void wait() const { state().wait(forever); }

  /// Returns whether the future is done. A timeout of zero or less only looks, which any thread may do.
  [[nodiscard]] bool wait_for(Delay timeout) const { return state().wait(timeout); }

  /// Waits, then gives the value or throws the failure. A move-only value is moved out, to the first who asks.
  decltype(auto) get() const& {
    state().sync();
    return state_->value();
  }
  T get() const&& { return get(); }

  /// Calls `listener(future)`, or `listener()`, once the future is done. Listeners run in the order added, on the
  /// promise's loop: at once if the caller is there, and on the caller's thread if that loop has ended.
  template <class Callable>
  const Future& add_listener(Callable listener, Site site = Site::here()) const {
    detail::require_callable(listener, "add_listener");
    detail::FutureState<T>& target = state();
    target.add_listener(new CallableListener<Callable>(std::move(listener), site));
    return *this;
  }

  /// The same, but on `executor`. One of the program's own must outlive the wait.
  template <class Callable>
  const Future& add_listener(Executor& executor, Callable listener, Site site = Site::here()) const {
    detail::require_callable(listener, "add_listener");
    return add_listener(
        [kept = detail::KeptExecutor(executor), site, listener = std::move(listener)](const Future& done) mutable {
          detail::execute_or_run(*kept.executor,
                                 {[listener = std::move(listener), done]() mutable { call(listener, done); }, site});
        },
        site);
  }

  /// A future of `next(value)`, or of the future that it returns. A failure skips `next` and passes on.
  template <class Callable>
  auto then(Callable next, Site site = Site::here()) const {
    return chain(std::move(next), site);
  }

  /// The same, with `next` run on `executor`. One of the program's own must outlive the wait.
  template <class Callable>
  auto then(Executor& executor, Callable next, Site site = Site::here()) const {
    return chain(std::move(next), site, executor);
  }

  /// For the library's own headers.
  [[nodiscard]] detail::FutureState<T>& state() const {
    if (!state_) detail::throw_empty_future();
    return *state_;
  }

  /// For the library's own headers: gives `target` the outcome of this future, which is done.
  void pass_on(detail::FutureState<T>& target) const {
    if (is_success()) {
      target.complete_with([this]() -> decltype(auto) { return state_->value(); });
    } else {
      pass_failure_on(target);
    }
  }

  void pass_failure_on(detail::FutureCore& target) const {
    if (!(is_cancelled() && target.cancel())) target.try_fail(failure());
  }

 private:
  using Status = detail::FutureCore::Status;

  template <class Callable>
  static void call(Callable& listener, const Future& done) {
    if constexpr (std::invocable<Callable&, const Future&>) {
      listener(done);
    } else {
      listener();
    }
  }

  template <class Callable>
  struct CallableListener final : detail::Listener {
    CallableListener(Callable&& moved, Site added) : site(added), callable(std::move(moved)) {}
    void notify(detail::FutureCore& future) override {
      // Lent without a count of its own, which would cost two atomic steps.
      struct Loan {
        ~Loan() { lent.state_.release(); }
        Future lent;
      } loan{Future(detail::Ref<detail::FutureState<T>>::adopt(static_cast<detail::FutureState<T>*>(&future)))};
      const detail::Running running(site);
      call(callable, loan.lent);
    }

    const Site site;
    Callable callable;
  };

  template <class Callable>
  decltype(auto) apply(Callable& next) const {
    if constexpr (std::is_void_v<T>) {
      return next();
    } else {
      return next(state_->value());
    }
  }

  template <class Callable, class... Where>
  auto chain(Callable next, Site site, Where&... executor) const {
    detail::require_callable(next, "then");
    using Result = std::remove_cvref_t<decltype(apply(next))>;
    using Next = typename detail::Unwrapped<Result>::Type;
    auto result = detail::make_ref<detail::FutureState<Next>>(state().home());
    result->add_ref_unshared();
    add_listener(
        executor...,
        [result = decltype(result)::adopt(result.get()), next = std::move(next)](const Future& done) mutable {
          if (!done.is_success()) return done.pass_failure_on(*result);
          if (result->is_done()) return;
          if constexpr (std::is_same_v<Result, Next>) {
            result->complete_with([&]() -> Next { return done.apply(next); });
          } else {
            try {
              done.apply(next).add_listener([result](const Future<Next>& inner) { inner.pass_on(*result); });
            } catch (...) {
              result->try_fail(Failure::current());
            }
          }
        },
        site);
    return Future<Next>(std::move(result));
  }

  detail::Ref<detail::FutureState<T>> state_;
};

/// Completes a future, once. Copies share it; if the last is dropped first, the future fails with `BrokenPromise`.
/// [any thread]
template <class T>
class Promise {
 public:
  /// Has no loop: listeners run on the thread that completes it. `loop.make_promise<T>()` makes one that has.
  Promise() : Promise(nullptr) {}
  explicit Promise(detail::Home* home) : state_(detail::make_ref<detail::FutureState<T>>(home)) {
    state_->add_promise();
  }
  Promise(const Promise& other) noexcept : state_(other.state_) {
    if (state_) state_->add_promise();
  }
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Promise() {
    if (state_) state_->drop_promise();
  }

  [[nodiscard]] Future<T> future() const noexcept { return Future<T>(state_); }

  /// Each returns false if the future was already done.
  template <class... Value>
    requires(sizeof...(Value) == (std::is_void_v<T> ? 0 : 1))
  bool try_success(Value&&... value) const noexcept {
    return hold()->try_succeed(std::forward<Value>(value)...);
  }
  bool try_failure(const Failure& failure) const noexcept { return hold()->try_fail(failure); }

  /// Each throws `Error` if the future was already done.
  template <class... Value>
  void set_success(Value&&... value) const {
    if (!try_success(std::forward<Value>(value)...)) detail::throw_already_complete();
  }
  void set_failure(const Failure& failure) const {
    if (!try_failure(failure)) detail::throw_already_complete();
  }

  /// Makes `cancel` fail from now on. Returns false if the future is already done, as by cancellation.
  bool set_uncancellable() const noexcept { return state_->set_uncancellable(); }

  [[nodiscard]] bool is_done() const noexcept { return state_->is_done(); }

 private:
  /// Whoever waits may destroy this promise as soon as it is complete, while the completing call is still running.
  [[nodiscard]] detail::Ref<detail::FutureState<T>> hold() const noexcept { return state_; }

  detail::Ref<detail::FutureState<T>> state_;
};

[[nodiscard]] Future<void> ready_future();

template <class T>
[[nodiscard]] Future<std::decay_t<T>> ready_future(T&& value) {
  const Promise<std::decay_t<T>> promise;
  promise.try_success(std::forward<T>(value));
  return promise.future();
}

template <class T = void>
[[nodiscard]] Future<T> failed_future(const Failure& failure) {
  const Promise<T> promise;
  promise.try_failure(failure);
  return promise.future();
}

}  // namespace loopyard
