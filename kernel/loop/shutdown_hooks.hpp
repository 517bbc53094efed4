#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include <loopyard/task.hpp>

namespace loopyard::detail {

/// [any thread]
class ShutdownHooks {
 public:
  /// Returns an id that no other loop gives, or zero if the last hooks have run.
  std::uint64_t add(Task& hook) {
    static std::atomic<std::uint64_t> last_id{0};
    const std::lock_guard lock(mutex_);
    return closed_ ? 0 : hooks_.emplace(++last_id, std::move(hook)).first->first;
  }

  bool remove(std::uint64_t id) {
    Task removed;  // destroyed outside the lock
    const std::lock_guard lock(mutex_);
    if (auto node = hooks_.extract(id)) removed = std::move(node.mapped());
    return static_cast<bool>(removed);
  }

  /// The oldest hook. If there is none and `last_call` is set, none can be added any more.
  Task take(bool last_call) {
    const std::lock_guard lock(mutex_);
    if (!hooks_.empty()) return std::move(hooks_.extract(hooks_.begin()).mapped());
    closed_ = closed_ || last_call;
    return {};
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, Task> hooks_;
  bool closed_ = false;
};

}  // namespace loopyard::detail
