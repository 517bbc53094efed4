#pragma once

#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include <loopyard/future.hpp>
#include <loopyard/task.hpp>

namespace loopyard::detail {

/// One loop, as a taker of tasks and as the home of their futures.
struct Target {
  Executor& executor;
  Home& home;
};

template <class Callable>
using ResultOf = std::decay_t<std::invoke_result_t<Callable&>>;

/// Cancels its future if it is dropped without having run.
template <class T, class Callable>
struct Submitted {
  Submitted(Ref<FutureState<T>> result, Callable&& moved) : state(std::move(result)), callable(std::move(moved)) {}
  Submitted(Submitted&&) = default;  // NOLINT(performance-noexcept-move-constructor): as the callable's is
  ~Submitted() {
    if (state) state->cancel();
  }

  void operator()() {
    const Ref<FutureState<T>> result = std::move(state);
    if (result) result->run_task(callable);
  }

  void warm_up(WarmUp stage) const noexcept { state->warm_up(stage); }

  Ref<FutureState<T>> state;
  Callable callable;
};

template <class Callable>
Future<ResultOf<Callable>> submit_to(Target target, Callable callable, Site site) {
  using Result = ResultOf<Callable>;
  require_callable(callable, "submit");
  auto state = make_ref<FutureState<Result>>(&target.home);
  state->add_ref_unshared();
  target.executor.execute(
      {Submitted<Result, Callable>(Ref<FutureState<Result>>::adopt(state.get()), std::move(callable)), site});
  return Future<Result>(std::move(state));
}

/// Submits each callable, moving them out of a temporary range. If one is refused, cancels those before it.
template <class Callables, class Wrap>
auto submit_each(Target target, Callables&& callables, Site site, Wrap wrap) {
  using Callable = std::decay_t<decltype(*std::begin(callables))>;
  std::vector<Future<ResultOf<std::invoke_result_t<Wrap&, Callable>>>> futures;
  for (const auto& callable : callables) require_callable(callable, "a batch");
  try {
    for (auto& callable : callables) {
      if constexpr (std::is_lvalue_reference_v<Callables> && std::is_copy_constructible_v<Callable>) {
        futures.push_back(submit_to(target, wrap(callable), site));
      } else {
        futures.push_back(submit_to(target, wrap(std::move(callable)), site));
      }
    }
  } catch (...) {
    for (const auto& future : futures) future.cancel();
    throw;
  }
  return futures;
}

template <class Callables>
auto invoke_all(Target target, Callables&& callables, Duration timeout, Site site) {
  auto futures = submit_each(target, std::forward<Callables>(callables), site, [](auto callable) { return callable; });
  // One loop runs them in order, so all are done when the last is.
  if (!futures.empty() && !futures.back().wait_for(timeout)) {
    for (auto future = futures.rbegin(); future != futures.rend(); ++future) future->cancel();
  }
  return futures;
}

[[noreturn]] void throw_empty_batch();

template <class Callables>
auto invoke_any(Target target, Callables&& callables, Duration timeout, Site site) {
  using Result = ResultOf<std::decay_t<decltype(*std::begin(callables))>>;
  if (std::begin(callables) == std::end(callables)) throw_empty_batch();
  const Promise<Result> first(&target.home);
  // Each looks for a winner itself: its turn may come before the caller has woken to cancel it.
  auto futures = submit_each(target, std::forward<Callables>(callables), site, [&first](auto callable) {
    return [callable = std::move(callable), winner = first.future()]() mutable {
      if (winner.is_done()) return;
      if constexpr (std::is_void_v<Result>) {
        callable();
        winner.state().try_succeed();
      } else {
        winner.state().try_succeed(callable());
      }
    };
  });
  futures.back().add_listener([first](const Future<void>& last) { first.try_failure(last.failure()); });
  if (!first.future().wait_for(timeout)) first.try_failure(Timeout("no task of invoke_any succeeded in time"));
  for (const auto& future : futures) future.cancel();
  return first.future().get();
}

}  // namespace loopyard::detail
