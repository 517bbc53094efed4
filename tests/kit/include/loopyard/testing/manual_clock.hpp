#pragma once

#include <atomic>

#include <loopyard/event_loop_group.hpp>

namespace loopyard::testing {

/// A clock for `GroupOptions::clock` that moves only when it is told to. [any thread]
///
///     auto clock = std::make_shared<ManualClock>();
///     EventLoopGroup& group = engine.add_group("timers", {.threads = 1, .clock = clock});
///     auto timer = group.schedule([] {}, 1h);
///     clock->advance(1h, group).get();
class ManualClock final : public Clock {
 public:
  [[nodiscard]] TimePoint now() const noexcept override { return now_.load(); }

  /// Only moves the clock. A loop that sleeps does not notice.
  void advance(Delay delay) noexcept;

  /// Also makes the loops look. The future succeeds when each has run the timers that came due, or has shut down.
  /// A fixed-rate timer that missed several runs may still be catching up then.
  Future<void> advance(Delay delay, EventLoop& loop);
  Future<void> advance(Delay delay, EventLoopGroup& group);

 private:
  std::atomic<TimePoint> now_{};
};

}  // namespace loopyard::testing
