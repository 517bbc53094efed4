#pragma once

#include <mutex>
#include <optional>

#include <loopyard/future.hpp>

namespace loopyard::detail {

/// The termination future of a loop or a group. It counts its owner, as its home, only until it is complete.
class Termination {
 public:
  explicit Termination(Home& owner) : promise_(std::in_place, &owner), future_(promise_->future()) {
    promise_->set_uncancellable();
  }

  [[nodiscard]] Future<void> future() const {
    const std::lock_guard lock(mutex_);
    return future_;
  }

  /// Once.
  void complete(const Failure& failure) {
    {
      const std::lock_guard lock(mutex_);
      future_ = failure ? failed_future(failure) : ready_future();
    }
    const Promise<void> promise = *std::exchange(promise_, std::nullopt);
    static_cast<void>(failure ? promise.try_failure(failure) : promise.try_success());
  }

 private:
  mutable std::mutex mutex_;
  std::optional<Promise<void>> promise_;
  Future<void> future_;
};

}  // namespace loopyard::detail
