#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <ctime>
#include <span>

#include <loopyard/time.hpp>
#include <loopyard/transport_events.hpp>

namespace loopyard {

/// What a poller watches: a descriptor, and the small, dense number by which it reports that descriptor.
struct PollTarget {
  Descriptor descriptor = no_descriptor;
  std::uint32_t slot = 0;
};

struct PollEvent {
  std::uint32_t slot = 0;
  Readiness ready{};  ///< Both for an error or a hang-up. What is not wanted is ignored.
  Errno error = 0;    ///< For a poller that takes a socket's error from it, so that no later call would find it.
};

/// What one wait found, with each slot at most once.
class PollEvents {
 public:
  static constexpr std::size_t capacity = 256;

  void add(PollEvent event) noexcept {
    assert(!full());
    events_[size_++] = event;
  }

  void clear() noexcept { size_ = 0; }
  [[nodiscard]] bool full() const noexcept { return size_ == capacity; }
  [[nodiscard]] std::span<PollEvent> all() noexcept { return {events_.data(), size_}; }

 private:
  std::array<PollEvent, capacity> events_;
  std::size_t size_ = 0;
};

/// How long a poller may wait, in the forms that system calls take.
class PollTimeout {
 public:
  explicit PollTimeout(Duration wait) noexcept
      : wait_(wait == forever ? forever : std::clamp(wait, Duration::zero(), longest)) {}

  [[nodiscard]] bool is_zero() const noexcept { return wait_ == Duration::zero(); }
  [[nodiscard]] bool is_forever() const noexcept { return wait_ == forever; }

  /// Rounded up, so that no wait ends early. -1 is forever.
  [[nodiscard]] int milliseconds() const noexcept {
    return is_forever() ? -1 : static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait_).count());
  }

  /// Fills `storage`, a `timespec` or its like, and returns it. Null is forever.
  template <class Timespec>
  [[nodiscard]] Timespec* exact(Timespec& storage) const noexcept {
    if (is_forever()) return nullptr;
    storage.tv_sec = static_cast<decltype(storage.tv_sec)>(wait_ / std::chrono::seconds(1));
    storage.tv_nsec = static_cast<decltype(storage.tv_nsec)>((wait_ % std::chrono::seconds(1)).count());
    return &storage;
  }

 private:
  static constexpr Duration longest = std::chrono::hours(24);  // Every system takes this much.

  Duration wait_;
};

/// A level-triggered way to wait for descriptors. Its constructor throws to refuse. [one loop's thread]
///
/// - `add(target, interest)` and `modify(target, before, interest)` never get an empty interest. If they fail, they
///   leave things as they were.
/// - `remove(target, before)` cannot fail, though the descriptor may be closed already.
/// - `wait(timeout, events)` adds what is ready. When more is ready than fits, the rest comes first next time.
template <class T>
concept Poller = requires(T poller, PollTarget target, Readiness interest, PollTimeout timeout, PollEvents& events) {
  { poller.add(target, interest) } noexcept -> std::same_as<Errno>;
  { poller.modify(target, interest, interest) } noexcept -> std::same_as<Errno>;
  { poller.remove(target, interest) } noexcept;
  { poller.wait(timeout, events) } noexcept -> std::same_as<Errno>;
};

}  // namespace loopyard
