#pragma once

#include <functional>
#include <utility>
#include <vector>

#include <loopyard/simulated_network.hpp>

#include "scheduler.hpp"

namespace loopyard::sim {

/// Whether `address` fits `pattern`, as `SimulatedNetwork` defines it.
[[nodiscard]] bool matches(const Address& pattern, const Address& address);

/// What lies between two addresses: delays and partitions.
class Wire {
 public:
  explicit Wire(Scheduler& scheduler) : scheduler_(scheduler) {}

  NetworkFaults faults;

  /// When something that is sent to `to` now will get there.
  [[nodiscard]] TimePoint arrival(const Address& to);

  /// `size`, or with that chance something less, but not zero.
  [[nodiscard]] std::size_t shortened(std::size_t size, double chance);

  void cut(const Address& one, const Address& other) { cuts_.emplace_back(one, other); }
  [[nodiscard]] bool is_cut(const Address& one, const Address& other) const;
  void when_healed(std::function<void()> action) { waiting_.push_back(std::move(action)); }
  void heal();

 private:
  Scheduler& scheduler_;
  std::vector<std::pair<Address, Address>> cuts_;
  std::vector<std::function<void()>> waiting_;
};

}  // namespace loopyard::sim
