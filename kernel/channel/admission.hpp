#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace loopyard::detail {

/// A server's limit on connections, which its listeners and its channels share. [any thread]
class Admission {
 public:
  /// Zero is no limit.
  explicit Admission(std::size_t seats) noexcept : seats_(seats) {}

  /// `wake` is called, on any thread, when a seat comes free and none was. Only before the first is taken.
  void on_vacancy(std::function<void()> wake) { wakers_.push_back(std::move(wake)); }

  [[nodiscard]] std::size_t seats() const noexcept { return seats_; }
  [[nodiscard]] std::size_t taken() const noexcept { return taken_.load(); }
  [[nodiscard]] bool is_full() const noexcept { return seats_ != 0 && taken() == seats_; }

  [[nodiscard]] bool try_take() noexcept {
    for (std::size_t seen = taken(); seats_ == 0 || seen < seats_;) {
      if (taken_.compare_exchange_weak(seen, seen + 1)) return true;
    }
    return false;
  }

  void give_back() noexcept {
    if (taken_.fetch_sub(1) != seats_) return;
    for (const auto& wake : wakers_) wake();
  }

 private:
  const std::size_t seats_;
  std::vector<std::function<void()>> wakers_;
  std::atomic<std::size_t> taken_{0};
};

}  // namespace loopyard::detail
