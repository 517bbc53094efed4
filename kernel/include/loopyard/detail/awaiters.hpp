#pragma once

#include <concepts>
#include <coroutine>
#include <optional>
#include <type_traits>
#include <utility>

#include <loopyard/detail/call_stack.hpp>
#include <loopyard/future.hpp>

namespace loopyard {

template <class T>
class Coroutine;

namespace detail {

template <class Promise>
concept OwnPromise = std::derived_from<Promise, CallFrame>;

template <class T>
class FutureAwaiter {
 public:
  explicit FutureAwaiter(const Future<T>& future) : state_(&future.state()) {}

  [[nodiscard]] bool await_ready() const noexcept { return state_->is_done(); }

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> waiter) {
    alive_ = Ref(state_);  // the handle that was awaited may be reassigned meanwhile
    if constexpr (OwnPromise<Promise>) {
      waiter.promise().stack->wait_for(*state_);
    } else {
      resume_when_done(*state_, waiter);
    }
  }

  T await_resume() const {
    if (state_->status() != FutureCore::Status::succeeded) state_->sync();
    return state_->value();
  }

 private:
  FutureState<T>* state_;
  Ref<FutureState<T>> alive_;
};

/// The base of awaiters that wake their coroutine through its `CallStack`, and forget it when they are destroyed.
struct OwnAwaiter {};

struct Sleep : std::suspend_always {
  explicit Sleep(Duration length) noexcept : delay(length) {}

  template <OwnPromise Promise>
  void await_suspend(std::coroutine_handle<Promise> sleeper) const {
    sleeper.promise().stack->sleep(delay);
  }

  Duration delay;
};

template <class T>
struct Returned {
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& given) {
    value.emplace(std::forward<Value>(given));
  }
  T take() { return std::move(*value); }

  std::optional<T> value;
};

template <>
struct Returned<void> {
  void return_void() const noexcept {}
  void take() const noexcept {}
};

template <class T>
struct CoroutinePromise : CallFrame, Returned<T> {
  struct Leave : std::suspend_always {
    void await_suspend(std::coroutine_handle<CoroutinePromise> finished) const noexcept {
      finished.promise().stack->leave();
    }
  };

  // Declared, so that the compiler does not initialise the members from the coroutine's parameters.
  CoroutinePromise() noexcept = default;

  Coroutine<T> get_return_object() noexcept {
    handle = std::coroutine_handle<CoroutinePromise>::from_promise(*this);
    return Coroutine<T>(*this);
  }
  [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
  [[nodiscard]] Leave final_suspend() const noexcept { return {}; }
  void unhandled_exception() noexcept { exception = std::current_exception(); }

  // Nothing else can be awaited, since it would resume the frame behind its stack's back.
  template <class Awaited>
    requires requires(Awaited& awaited) { detail::as_future(awaited); }
  Awaited&& await_transform(Awaited&& future) const noexcept {
    return std::forward<Awaited>(future);
  }
  template <class Result>
  Coroutine<Result>& await_transform(Coroutine<Result>& call) const noexcept {
    return call;
  }
  template <class Result>
  Coroutine<Result>& await_transform(Coroutine<Result>&& call) const noexcept {
    return call;
  }
  [[nodiscard]] Sleep await_transform(Sleep sleep) const noexcept { return sleep; }
  template <class Awaiter>
    requires std::derived_from<std::remove_reference_t<Awaiter>, OwnAwaiter>
  Awaiter& await_transform(Awaiter&& awaiter) const noexcept {
    return awaiter;
  }

  /// Once it has finished: destroys the frame, and gives its value or throws its exception.
  T collect() {
    const Coroutine<T> owner(*this);
    if (exception) std::rethrow_exception(exception);
    return this->take();
  }
};

/// The stack owns the callee's frame from `await_suspend`, which always follows, until `await_resume`.
template <class T>
struct CallAwaiter : std::suspend_always {
  explicit CallAwaiter(CoroutinePromise<T>& released) noexcept : callee(&released) {}

  template <OwnPromise Promise>
  void await_suspend(std::coroutine_handle<Promise> caller) const noexcept {
    caller.promise().stack->call(*callee);
  }
  T await_resume() const { return callee->collect(); }

  CoroutinePromise<T>* callee;
};

/// A closure, the stack of its coroutine and its future in one allocation.
template <class T, class Closure>
class Spawned final : public FutureState<T>, public CallStack {
 public:
  Spawned(EventLoop& loop, Closure&& closure, Site site)
      : FutureState<T>(&loop.home()), CallStack(*this, loop, site), closure_(std::move(closure)) {}

 private:
  CallFrame& begin() override { return (*closure_)().release(); }

  void finish(CallFrame& outermost) noexcept override {
    auto& promise = static_cast<CoroutinePromise<T>&>(outermost);
    if (const Failure thrown = promise.exception) {
      promise.handle.destroy();
      return fail(thrown);
    }
    this->complete_with([&] {
      const AtExit drop{*this};
      return promise.collect();
    });
  }

  void drop_closure() noexcept override { closure_.reset(); }
  void on_cancelled() noexcept override { interrupt(); }

  struct AtExit {
    ~AtExit() { spawned.drop_closure(); }
    Spawned& spawned;
  };

  std::optional<Closure> closure_;
};

}  // namespace detail
}  // namespace loopyard
