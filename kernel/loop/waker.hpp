#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include <loopyard/detail/ref.hpp>
#include <loopyard/time.hpp>

namespace loopyard::detail {

/// Wakes a sleeping loop, with one signal however many threads want it awake.
///
/// The loop calls `will_sleep`, looks at its queues once more, sleeps, and calls `woke`. A producer makes its work
/// visible and then calls `claim`. All of it is sequentially consistent, so one of the two sees the other.
class Waker final : public RefCounted {
 public:
  ~Waker() override { close_descriptor(); }

  void will_sleep(TimePoint until) noexcept { sleeps_until_.store(until); }
  void woke() noexcept { sleeps_until_.store(awake, std::memory_order_relaxed); }

  /// If the loop would sleep past `needed_by`, returns a waker that the caller must `signal`. It is counted, because
  /// the work that the caller brings may end the loop before the signal is sent. [any thread]
  [[nodiscard]] Ref<Waker> claim(TimePoint needed_by = awake) noexcept {
    if (sleeps_until_.load() <= needed_by || sleeps_until_.exchange(awake) == awake) return {};
    return Ref(this);
  }

  /// [any thread]
  void signal() noexcept;
  [[nodiscard]] std::uint64_t signals() const noexcept { return signals_.load(std::memory_order_relaxed); }

  /// For a loop with no transport to wait in.
  void sleep(Duration timeout) noexcept;

  /// A descriptor that turns readable on a signal, for a transport to watch. Throws `std::system_error`.
  [[nodiscard]] int open_descriptor();
  void clear_descriptor() const noexcept;
  void close_descriptor() noexcept;

 private:
  static constexpr TimePoint awake = TimePoint::min();

  alignas(64) std::atomic<TimePoint> sleeps_until_{awake};
  alignas(64) std::atomic<std::uint64_t> signals_{0};
  std::mutex mutex_;  // so that no signal reaches a descriptor that was closed and used again
  std::condition_variable signalled_;
  bool pending_ = false;
  std::array<int, 2> ends_{-1, -1};  // to read and to write
};

}  // namespace loopyard::detail
