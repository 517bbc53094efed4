#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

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
};

class Listener {
 public:
  virtual ~Listener() = default;

  /// Runs once, when `future` is done.
  virtual void notify(FutureCore& future) = 0;

 private:
  friend class FutureCore;
  Listener* next_ = nullptr;
};

/// All of a future but its value. [any thread]
class FutureCore : public RefCounted {
 public:
  enum class Status : std::uint8_t { pending, uncancellable, completing, succeeded, failed, cancelled };

  /// With no home, listeners run on the thread that completes the future.
  explicit FutureCore(Home* home) noexcept : home_(home) {}

  [[nodiscard]] Home* home() const noexcept { return home_.get(); }
  [[nodiscard]] Status status() const noexcept { return status_.load(); }
  [[nodiscard]] bool is_done() const noexcept { return status() >= Status::succeeded; }
  [[nodiscard]] Failure failure() const;

  /// Returns whether the future is still to be completed.
  bool set_uncancellable() noexcept;
  bool try_fail(Failure failure) noexcept;
  bool cancel() noexcept;

  /// Takes `listener`, and deletes it once it has run.
  void add_listener(Listener* listener) noexcept;

  bool wait(Duration timeout);

  /// Waits, then throws unless the future succeeded.
  void sync();

  /// Puts the thread to sleep until the future is done or `timeout` has passed.
  bool park(Duration timeout);

  void add_promise() noexcept { promises_.fetch_add(1, std::memory_order_relaxed); }
  void drop_promise() noexcept;

 protected:
  ~FutureCore() override;

  /// Wins the right to complete the future, which `publish` then does.
  bool claim() noexcept;
  void publish(Status outcome) noexcept;
  void publish(Failure failure) noexcept;

  /// Marks a move-only value as taken. Throws if it was.
  void take_once();

  /// Runs on the cancelling thread, before the listeners.
  virtual void on_cancelled() noexcept {}

 private:
  [[nodiscard]] bool is_unobserved() const noexcept;
  void announce() noexcept;
  void notify_listeners() noexcept;
  void run_listeners() noexcept;

  std::atomic<Status> status_{Status::pending};
  std::atomic<bool> has_sleepers_{false};
  std::atomic<bool> notifying_{false};
  std::atomic<bool> taken_{false};
  std::atomic<Listener*> listeners_{nullptr};  // newest first
  Ref<Home> home_;
  Failure failure_;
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
    if constexpr (!std::is_void_v<T>) {
      try {
        value_.emplace(std::forward<Value>(value)...);
      } catch (...) {
        publish(Failure::current());
        return true;
      }
    }
    publish(Status::succeeded);
    return true;
  }

  /// Completes the future with what `callable` returns or throws.
  template <class Callable>
  void complete_with(Callable&& callable) noexcept {
    Failure thrown;
    try {
      if constexpr (std::is_void_v<T>) {
        callable();
        try_succeed();
      } else {
        try_succeed(callable());
      }
    } catch (...) {
      thrown = Failure::current();
    }
    // Outside the handler, so that listeners do not run inside it.
    if (thrown) try_fail(std::move(thrown));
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
  [[no_unique_address]] std::conditional_t<std::is_void_v<T>, NoValue,
                                           std::optional<std::conditional_t<std::is_void_v<T>, NoValue, T>>> value_;
};

}  // namespace loopyard::detail
