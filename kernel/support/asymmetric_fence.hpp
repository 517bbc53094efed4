#pragma once

#include <atomic>

namespace loopyard::detail {

/// For two threads that each raise a flag and then look at the other's, where one does so all the time and the other
/// hardly ever. If the system can make every thread of the process pass a barrier, only the rare side pays.
class AsymmetricFence {
 public:
  /// The frequent side: raises its flag, in order before the loads that follow.
  template <class T>
  void raise(std::atomic<T>& flag, T value) const noexcept {
    if (!is_asymmetric_) return flag.store(value);
    flag.store(value, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  /// The rare side calls this between raising its flag and looking.
  void flush_other_threads() const noexcept;

 private:
  [[nodiscard]] static bool enrol() noexcept;

  const bool is_asymmetric_ = enrol();
};

}  // namespace loopyard::detail
