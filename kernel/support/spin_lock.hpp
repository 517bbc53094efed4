#pragma once

#include <atomic>
#include <thread>

namespace loopyard::detail {

/// One byte, for sections of a few instructions where a mutex would cost too much room or time.
class SpinLock {
 public:
  void lock() noexcept {
    while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_{false};
};

}  // namespace loopyard::detail
