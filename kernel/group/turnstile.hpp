#pragma once

#include <mutex>
#include <utility>

#include <loopyard/future.hpp>

namespace loopyard::detail {

/// Lets an engine's swaps take turns, with no thread waiting. [any thread]
class Turnstile {
 public:
  /// Calls `start(turn)` when every earlier turn has been completed or dropped.
  template <class Start>
  void enter(Start start) {
    const Promise<void> turn;
    std::unique_lock lock(mutex_);
    const Future<void> previous = std::exchange(last_, turn.future());
    lock.unlock();
    previous.add_listener([start = std::move(start), turn]() mutable { start(turn); });
  }

 private:
  std::mutex mutex_;
  Future<void> last_ = ready_future();
};

}  // namespace loopyard::detail
