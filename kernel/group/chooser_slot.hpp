#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include <loopyard/chooser.hpp>

#include "support/asymmetric_fence.hpp"

namespace loopyard::detail {

/// A thread that has asked some chooser. Its count is odd while it is inside one.
struct alignas(64) ChoosingThread {
  std::atomic<std::uint64_t> passes{0};
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ChoosingThread* choosing_thread;

/// A group's chooser, replaceable while other threads are choosing. They take no lock and share no counter: each
/// notes that it is inside, and a replacement waits for those that were before the old chooser and its library go.
class ChooserSlot {
 public:
  /// Zero while there is no chooser.
  [[nodiscard]] std::size_t choose(const Loops& loops, const Hint& hint) noexcept {
    if (choosing_thread == nullptr) [[unlikely]] {
      return choose_on_new_thread(loops, hint);
    }
    std::atomic<std::uint64_t>& passes = choosing_thread->passes;
    const std::uint64_t before = passes.load(std::memory_order_relaxed);
    fence_.raise(passes, before | 1);
    const std::size_t index = ask(loops, hint);
    if (before % 2 == 0) passes.store(before + 2, std::memory_order_release);  // unless a chooser is calling
    return index;
  }

  void replace(std::string name, std::shared_ptr<Chooser> chooser);
  [[nodiscard]] std::string name() const;

 private:
  [[nodiscard]] std::size_t ask(const Loops& loops, const Hint& hint) const noexcept {
    Chooser* const chooser = current_.load();
    return chooser != nullptr ? chooser->choose(loops, hint) : 0;
  }
  [[nodiscard]] std::size_t choose_on_new_thread(const Loops& loops, const Hint& hint) noexcept;

  std::atomic<Chooser*> current_{nullptr};
  const AsymmetricFence fence_;
  mutable std::mutex mutex_;
  std::shared_ptr<Chooser> owner_;
  std::string name_;
};

}  // namespace loopyard::detail
