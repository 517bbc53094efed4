#pragma once

#include <cstddef>
#include <iterator>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <loopyard/detail/combined.hpp>
#include <loopyard/event_executor.hpp>
#include <loopyard/future.hpp>

// Futures of other futures. [any thread]
//
// Once such a future is decided, by cancellation too, it cancels the inputs that are still pending; `shield` one that
// must carry on. Its listeners run on the caller's loop, or else on the first loop among its inputs.

namespace loopyard {

/// What a future of `T` puts in a tuple or a `Winner`.
template <class T>
using ValueOf = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/// The first future of a range to finish.
template <class T>
struct Winner {
  using value_type = ValueOf<T>;

  std::size_t index;
  [[no_unique_address]] ValueOf<T> value;
};

namespace detail {

template <class Futures>
concept FutureRange = requires(const Futures& futures) { detail::as_future(*std::begin(futures)); };

template <class T>
ValueOf<T> value_of(const Future<T>& succeeded) {
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return succeeded.state().value();
  }
}

}  // namespace detail

/// The values of a range of futures, as a vector in the same order, or `Future<void>` if they have none.
/// Fails as soon as one of them does.
template <detail::FutureRange Futures>
[[nodiscard]] auto when_all(const Futures& futures) {
  const auto inputs = detail::to_vector(futures);
  return detail::gather_all(inputs, inputs.size(), []<class T>([[maybe_unused]] const std::vector<Future<T>>& all) {
    if constexpr (!std::is_void_v<T>) {
      std::vector<T> values;
      values.reserve(all.size());
      for (const Future<T>& future : all) values.push_back(detail::value_of(future));
      return values;
    }
  });
}

/// The same for futures of different types, as a tuple.
template <class... T>
  requires(sizeof...(T) > 0)
[[nodiscard]] Future<std::tuple<ValueOf<T>...>> when_all(const Future<T>&... futures) {
  return detail::gather_all(std::tuple<Future<T>...>(futures...), sizeof...(T), [](const auto& all) {
    return std::apply([](const auto&... each) { return std::tuple<ValueOf<T>...>(detail::value_of(each)...); }, all);
  });
}

/// The `Winner` of a range of futures, or the failure of the first to finish. Of those that are done already, the
/// earliest in the range wins. Throws `std::invalid_argument` if there are none.
template <detail::FutureRange Futures>
[[nodiscard]] auto when_any(const Futures& futures) {
  using Inputs = decltype(detail::to_vector(futures));
  using T = typename Inputs::value_type::Value;
  const Inputs inputs = detail::to_vector(futures);
  if (inputs.empty()) throw std::invalid_argument("when_any was given 0 futures, and needs at least one");
  auto result = detail::make_ref<detail::Combined<Winner<T>, Inputs>>(detail::home_for(inputs), inputs);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    detail::when_done(inputs[index], [result, index](const Future<T>& done) {
      result->decide([&](const Inputs& /*all*/) {
        if (!done.is_success()) return done.pass_failure_on(*result);
        result->complete_with([&] { return Winner<T>{index, detail::value_of(done)}; });
      });
    });
  }
  return Future<Winner<T>>(std::move(result));
}

template <class T, class... Others>
[[nodiscard]] Future<Winner<T>> when_any(const Future<T>& first, const Others&... others) {
  return when_any(std::vector<Future<T>>{first, others...});
}

/// The outcome of `future`, or `Timeout` if it has none after `timeout` by the clock of `timers`.
/// If `timers` shuts down meanwhile, both futures are cancelled.
template <class T>
[[nodiscard]] Future<T> with_timeout(EventExecutor& timers, const Future<T>& future, Delay timeout) {
  if (future.is_done()) return future;
  using Inputs = std::tuple<Future<T>, Future<void>>;
  const Future<void> timer = timers.schedule([] {}, timeout);
  const Inputs inputs(future, timer);
  auto result = detail::make_ref<detail::Combined<T, Inputs>>(detail::home_for(inputs), inputs);
  // The future is cancelled before it is looked at, so a value that beats the cancellation is not thrown away.
  const auto settle = [result] {
    result->decide([&result](const Inputs& both) {
      const auto& [work, alarm] = both;
      if (work.state().status() >= detail::FutureCore::Status::completing && !work.is_cancelled()) {
        return detail::when_done(work, [result](const Future<T>& done) { done.pass_on(*result); });
      }
      if (!alarm.is_success()) return static_cast<void>(result->cancel());
      result->try_fail(Timeout());
    });
  };
  future.add_listener(settle);
  timer.add_listener(settle);
  return Future<T>(std::move(result));
}

/// The outcome of `future`, through a handle whose cancellation leaves `future` alone.
template <class T>
[[nodiscard]] Future<T> shield(const Future<T>& future) {
  auto result = detail::make_ref<detail::FutureState<T>>(future.state().home());
  detail::when_done(future, [result](const Future<T>& done) {
    if (!result->is_done()) done.pass_on(*result);
  });
  return Future<T>(std::move(result));
}

}  // namespace loopyard
