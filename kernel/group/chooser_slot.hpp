#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include <loopyard/chooser.hpp>

namespace loopyard::detail {

/// A group's chooser, replaceable while other threads are choosing. They take no lock: each counts itself in the
/// current epoch, and a replacement waits for both epochs to empty before the old chooser and its library go.
class ChooserSlot {
 public:
  /// Zero while there is no chooser.
  [[nodiscard]] std::size_t choose(const Loops& loops, const Hint& hint) noexcept {
    std::atomic<std::uint32_t>& readers = readers_[epoch_.load(std::memory_order_relaxed)];
    readers.fetch_add(1);
    Chooser* const chooser = current_.load();
    const std::size_t index = chooser != nullptr ? chooser->choose(loops, hint) : 0;
    readers.fetch_sub(1, std::memory_order_release);
    return index;
  }

  void replace(std::string name, std::shared_ptr<Chooser> chooser) {
    const std::lock_guard lock(mutex_);
    current_.store(chooser.get());
    // Newcomers go to the other epoch each time, so the one awaited only drains.
    for (int flips = 0; flips < 2; ++flips) {
      const std::atomic<std::uint32_t>& readers = readers_[epoch_.fetch_xor(1)];
      while (readers.load() != 0) std::this_thread::yield();
    }
    owner_.swap(chooser);
    const std::lock_guard name_lock(name_mutex_);
    name_ = std::move(name);
  }

  [[nodiscard]] std::string name() const {
    const std::lock_guard lock(name_mutex_);
    return name_;
  }

 private:
  std::atomic<Chooser*> current_{nullptr};
  std::atomic<std::uint32_t> epoch_{0};
  std::array<std::atomic<std::uint32_t>, 2> readers_{};
  std::mutex mutex_;
  std::shared_ptr<Chooser> owner_;
  mutable std::mutex name_mutex_;
  std::string name_;
};

}  // namespace loopyard::detail
