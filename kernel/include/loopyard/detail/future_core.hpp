#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <loopyard/detail/recycled.hpp>
#include <loopyard/detail/ref.hpp>
#include <loopyard/error.hpp>
#include <loopyard/log.hpp>
#include <loopyard/task.hpp>
#include <loopyard/time.hpp>

namespace loopyard::detail {

class FutureCore;

/// Where a future's listeners run: a loop, a group, or a channel wherever it has moved. Outlives its engine.
/// [any thread]
class Home : public RefCounted {
 public:
  [[nodiscard]] virtual bool is_current() const noexcept = 0;

  /// Queues a task that no bound refuses. Once the loop has ended, returns false and leaves `task` with the caller.
  virtual bool post(Task& task) noexcept = 0;

  /// Waits for `future`, in the way that suits the loop, and returns whether it is done. Throws `BlockingOperation`.
  virtual bool wait(FutureCore& future, Duration timeout) = 0;

  [[nodiscard]] virtual Log& log() const noexcept = 0;

 protected:
  // Futures are many and short-lived, so between these two calls those on the thread for which this is
  // `counting_home` are counted with no atomic step. All of a home's futures together hold one ordinary count.
  void begin_own_counting() noexcept;
  void end_own_counting() noexcept;

 private:
  friend class FutureCore;

  void add_future() noexcept;
  void drop_future() noexcept;
  void drop_futures(std::int64_t count) noexcept;

  alignas(64) std::atomic<std::int64_t> futures_{0};
  alignas(64) std::int64_t own_futures_ = 0;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local const Home* counting_home;

class Listener : public Recycled {
 public:
  virtual ~Listener() = default;

  /// Runs once, when `future` is done.
  virtual void notify(FutureCore& future) = 0;

 private:
  friend class FutureCore;
  Listener* next_ = nullptr;
};

/// All of a future but its value. Whoever completes it holds a count until that call returns. [any thread]
class FutureCore : public RefCounted, public Recycled {
 public:
  enum class Status : std::uint8_t { pending, uncancellable, completing, succeeded, failed, cancelled };

  /// With no home, listeners run on the thread that completes the future.
  explicit FutureCore(Home* home) noexcept;

  [[nodiscard]] Home* home() const noexcept { return home_; }
  [[nodiscard]] Status status() const noexcept { return status_.load(); }
  [[nodiscard]] bool is_done() const noexcept { return status() >= Status::succeeded; }
  [[nodiscard]] Failure failure() const;

  /// Returns whether the future is still to be completed.
  bool set_uncancellable() noexcept;
  bool try_fail(const Failure& failure) noexcept;
  bool cancel() noexcept;

  /// Takes `listener`, and deletes it once it has run.
  void add_listener(Listener* listener) noexcept;

  bool wait(Duration timeout);

  /// Waits, then throws unless the future succeeded.
  void sync();

  /// Puts the thread to sleep until the future is done or `timeout` has passed.
  bool park(Duration timeout);

  /// Starts to fetch what completing it will touch.
  void warm_up(WarmUp stage) const noexcept {
    if (stage == WarmUp::near) return prefetch_for_writing(newest_in(listeners_.load(std::memory_order_relaxed)));
    prefetch_for_writing(this);
    prefetch_for_writing(&promises_);
  }

  void add_promise() noexcept { promises_.fetch_add(1, std::memory_order_relaxed); }
  void drop_promise() noexcept;

 protected:
  ~FutureCore() override;

  /// Wins the right to complete the future, which `publish` then does.
  bool claim() noexcept;
  void publish(Status outcome) noexcept;
  void publish(const Failure& failure) noexcept;

  /// Marks a move-only value as taken. Throws if it was.
  void take_once();

  /// Runs on the cancelling thread, before the listeners. It may drop the last count.
  virtual void on_cancelled() noexcept {}

 private:
  [[nodiscard]] bool is_unobserved() const noexcept;
  void announce() noexcept;
  void wake_sleepers() noexcept;
  void notify_listeners() noexcept;
  void run_listeners() noexcept;
  [[nodiscard]] static Listener* newest_in(std::uintptr_t listeners) noexcept;

  std::atomic<Status> status_{Status::pending};
  std::atomic<bool> has_sleepers_{false};
  std::atomic<bool> taken_{false};
  std::atomic<std::uintptr_t> listeners_{0};  // the newest, and a flag while some thread is running them
  Home* const home_;
  std::exception_ptr failure_;
  std::atomic<std::uint32_t> promises_{0};
};

/// Whether a copy would compile. The standard trait says yes of any container, whatever it holds, and so of a tuple
/// that holds one. Pairs are left alone, because a tree's pair holds the tree.
template <class T>
constexpr bool is_copyable() {
  if constexpr (requires { typename T::value_type; }) {
    if constexpr (!std::is_same_v<typename T::value_type, T>) {
      return std::is_copy_constructible_v<T> && is_copyable<typename T::value_type>();
    }
  } else if constexpr (requires { std::tuple_size<T>::value; } && !requires { typename T::first_type; }) {
    return std::is_copy_constructible_v<T> && []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (is_copyable<std::tuple_element_t<Index, T>>() && ...);
    }(std::make_index_sequence<std::tuple_size<T>::value>());
  }
  return std::is_copy_constructible_v<T>;
}

template <class T>
class FutureState : public FutureCore {
 public:
  using FutureCore::FutureCore;

  template <class... Value>
  bool try_succeed(Value&&... value) noexcept {
    if (!claim()) return false;
    settle([&] { keep(std::forward<Value>(value)...); });
    return true;
  }

  /// Completes the future with what `callable` returns or throws.
  template <class Callable>
  void complete_with(Callable&& callable) noexcept {
    bool claimed = false;
    const Failure thrown = attempt([&] {
      if constexpr (std::is_void_v<T>) {
        callable();
        claimed = claim();
      } else {
        decltype(auto) result = callable();
        claimed = claim();
        if (claimed) keep(std::forward<decltype(result)>(result));
      }
    });
    if (claimed || (thrown && claim())) conclude(thrown);
  }

  /// The same, unless it was cancelled first, for a future that nothing else completes.
  template <class Callable>
  void run_task(Callable& callable) noexcept {
    if (!claim()) return;
    settle([&] {
      if constexpr (std::is_void_v<T>) {
        callable();
      } else {
        keep(callable());
      }
    });
  }

  /// After success: a reference to a copyable value, or a move-only value itself, once.
  decltype(auto) value() {
    if constexpr (std::is_void_v<T>) {
      return;
    } else if constexpr (is_copyable<T>()) {
      return std::as_const(*value_);
    } else {
      take_once();
      return T(std::move(*value_));
    }
  }

 private:
  struct NoValue {};

  template <class... Value>
  void keep(Value&&... value) {
    if constexpr (!std::is_void_v<T>) value_.emplace(std::forward<Value>(value)...);
  }

  template <class Action>
  static Failure attempt(Action action) noexcept {
    try {
      action();
      return {};
    } catch (...) {
      return Failure::current();
    }
  }

  // Listeners run outside the handler of whatever was thrown.
  template <class Action>
  void settle(Action action) noexcept {
    conclude(attempt(action));
  }
  void conclude(const Failure& thrown) noexcept { thrown ? publish(thrown) : publish(Status::succeeded); }

  [[no_unique_address]] std::conditional_t<std::is_void_v<T>, NoValue,
                                           std::optional<std::conditional_t<std::is_void_v<T>, NoValue, T>>> value_;
};

}  // namespace loopyard::detail
