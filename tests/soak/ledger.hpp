#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace soak {

/// What a soak has done, and what has gone wrong. [any thread]
class Ledger {
 public:
  /// The soak fails unless each of these happens.
  void require(const std::vector<std::string>& kinds) {
    const std::scoped_lock lock(mutex_);
    for (const std::string& kind : kinds) counts_.try_emplace(kind, 0);
  }

  void note(const std::string& kind, std::uint64_t times = 1) {
    const std::scoped_lock lock(mutex_);
    counts_[kind] += times;
  }

  void fault(std::string what) {
    const std::scoped_lock lock(mutex_);
    faults_.push_back(std::move(what));
  }

  [[nodiscard]] std::map<std::string, std::uint64_t> counts() const {
    const std::scoped_lock lock(mutex_);
    return counts_;
  }

  [[nodiscard]] std::vector<std::string> missing() const {
    std::vector<std::string> kinds;
    for (const auto& [kind, count] : counts()) {
      if (count == 0) kinds.push_back(kind);
    }
    return kinds;
  }

  [[nodiscard]] std::vector<std::string> faults() const {
    const std::scoped_lock lock(mutex_);
    return faults_;
  }

  /// Rises as a shortage of descriptors begins and as it ends, so it is odd during one.
  std::atomic<unsigned> shortage_edges{0};

  /// Whether descriptors have been short at any time since `shortage_edges` was `then`.
  [[nodiscard]] bool was_short_since(unsigned then) const { return then % 2 == 1 || shortage_edges != then; }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t> counts_;
  std::vector<std::string> faults_;
};

}  // namespace soak
