#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <loopyard/detail/timer.hpp>
#include <loopyard/future.hpp>

namespace loopyard {

namespace detail {

enum class Repeat : std::uint8_t { at_fixed_rate, with_fixed_delay };

// The loop's side of a scheduled task, whose future has that loop for its home.
void start_timer(Timer& timer, FutureCore& future, Duration delay);
void repeat_timer(Timer& timer, FutureCore& future, Repeat repeat, Duration period) noexcept;
void cancel_timer(Timer& timer, FutureCore& future) noexcept;
void queue_due_timer(FutureCore& future, Task run) noexcept;
[[nodiscard]] Duration time_until(const Timer& timer, const FutureCore& future) noexcept;

/// A task, its future and its timer in one allocation. The loop holds one count from `start_timer` until `release`.
template <class T>
class ScheduledState : public FutureState<T>, public Timer {
 public:
  ScheduledState(Home* home, Site site) noexcept : FutureState<T>(home), site_(site) {}

  FutureCore* user_future() noexcept final { return this; }

 protected:
  virtual void run() noexcept = 0;

 private:
  void expire() noexcept final {
    queue_due_timer(*this, [this] {
      const Running running(site_);
      run();
    });
  }
  void on_cancelled() noexcept final { cancel_timer(*this, *this); }

  const Site site_;
};

template <class T, class Callable>
class OneShot final : public ScheduledState<T> {
 public:
  OneShot(Home* home, Callable&& callable, Site site) : ScheduledState<T>(home, site), callable_(std::move(callable)) {}

 private:
  void run() noexcept override {
    this->run_task(*callable_);
    release();
  }
  void release() noexcept override {
    callable_.reset();
    this->drop_ref();
  }

  std::optional<Callable> callable_;
};

template <class Callable>
class Periodic final : public ScheduledState<void> {
 public:
  Periodic(Home* home, Callable&& callable, Site site, Repeat repeat, Duration period)
      : ScheduledState(home, site), period_(period), repeat_(repeat), callable_(std::move(callable)) {}

 private:
  void run() noexcept override {
    try {
      if (!is_done()) static_cast<void>((*callable_)());
    } catch (...) {
      try_fail(Failure::current());
    }
    repeat_timer(*this, *this, repeat_, period_);
  }
  void release() noexcept override {
    callable_.reset();
    drop_ref();
  }

  Duration period_;
  Repeat repeat_;
  std::optional<Callable> callable_;
};

}  // namespace detail

/// The future of a scheduled task. Dropping it does not cancel the task. A periodic one never succeeds.
template <class T>
class ScheduledFuture : public Future<T> {
 public:
  ScheduledFuture() noexcept = default;
  explicit ScheduledFuture(detail::Ref<detail::ScheduledState<T>> state) noexcept : Future<T>(std::move(state)) {}

  /// The time left until the next run, or zero if that is due. [any thread]
  [[nodiscard]] Duration delay() const {
    const auto& scheduled = static_cast<detail::ScheduledState<T>&>(this->state());
    return detail::time_until(scheduled, scheduled);
  }
};

}  // namespace loopyard
