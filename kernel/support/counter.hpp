#pragma once

#include <atomic>

namespace loopyard::detail {

/// A figure that one thread changes, with no atomic step, and any thread reads.
template <class T>
class Counter {
 public:
  Counter() noexcept = default;
  explicit Counter(T value) noexcept : value_(value) {}

  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) noexcept { set(get() + amount); }

 private:
  std::atomic<T> value_{};
};

}  // namespace loopyard::detail
