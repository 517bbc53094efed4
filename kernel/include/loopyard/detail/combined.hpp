#pragma once

#include <atomic>
#include <cstddef>
#include <tuple>
#include <utility>
#include <vector>

#include <loopyard/event_loop.hpp>
#include <loopyard/future.hpp>

namespace loopyard::detail {

template <class T, class Visit>
void for_each_future(const std::vector<Future<T>>& futures, Visit visit) {
  for (const Future<T>& future : futures) visit(future);
}

template <class... T, class Visit>
void for_each_future(const std::tuple<Future<T>...>& futures, Visit visit) {
  std::apply([&visit](const auto&... future) { (visit(future), ...); }, futures);
}

template <class Futures>
auto to_vector(const Futures& futures) {
  using Value = typename std::decay_t<decltype(*std::begin(futures))>::Value;
  return std::vector<Future<Value>>(std::begin(futures), std::end(futures));
}

/// The caller's loop, or else the first loop among `inputs`. Throws if one of them is empty.
template <class Inputs>
Home* home_for(const Inputs& inputs) {
  Home* home = current_loop != nullptr ? &current_loop->home() : nullptr;
  for_each_future(inputs, [&home](const auto& input) {
    Home* const own = input.state().home();
    if (home == nullptr) home = own;
  });
  return home;
}

/// A future that depends on several others, and cancels those that it no longer needs. [any thread]
template <class Result, class Inputs>
class Combined final : public FutureState<Result> {
 public:
  Combined(Home* home, Inputs inputs) : FutureState<Result>(home), inputs_(std::move(inputs)) {}

  /// Counts one more input. Returns how many have been counted.
  std::size_t count() noexcept { return counted_.fetch_add(1, std::memory_order_acq_rel) + 1; }

  /// For the first caller only: cancels the inputs that are pending, then has `settle(inputs)` complete this future.
  template <class Settle>
  void decide(Settle settle) {
    if (decided_.exchange(true)) return;
    const Inputs inputs = std::move(inputs_);
    for_each_future(inputs, [](const auto& input) { input.cancel(); });
    settle(inputs);
  }

 private:
  void on_cancelled() noexcept override {
    decide([](const Inputs& /*inputs*/) {});
  }

  Inputs inputs_;
  std::atomic<std::size_t> counted_{0};
  std::atomic<bool> decided_{false};
};

/// Like `add_listener`, but a future that is done already costs no trip to its loop.
template <class T, class Callable>
void when_done(const Future<T>& future, Callable listener) {
  if (future.is_done()) {
    listener(future);
  } else {
    future.add_listener(std::move(listener));
  }
}

/// A future of `gather(inputs)`, once all `size` of them have succeeded.
template <class Inputs, class Gather>
auto gather_all(const Inputs& inputs, std::size_t size, Gather gather) {
  using Result = decltype(gather(inputs));
  auto result = make_ref<Combined<Result, Inputs>>(home_for(inputs), inputs);
  const auto succeed = [result, gather] {
    result->decide([&](const Inputs& all) { result->complete_with([&] { return gather(all); }); });
  };
  if (size == 0) succeed();
  for_each_future(inputs, [&](const auto& input) {
    when_done(input, [state = result.get(), succeed, size](const auto& done) {
      if (!done.is_success()) return state->decide([&](const Inputs& /*all*/) { done.pass_failure_on(*state); });
      if (state->count() == size) succeed();
    });
  });
  return Future<Result>(std::move(result));
}

}  // namespace loopyard::detail
