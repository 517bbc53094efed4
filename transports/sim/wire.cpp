#include "wire.hpp"

#include <algorithm>

#include "ports.hpp"

namespace loopyard::sim {

bool matches(const Address& pattern, const Address& address) {
  if (pattern.family == Family::none) return true;
  if (!pattern.is_ip() || !address.is_ip()) return pattern == address;
  const Address host = unmapped(pattern);
  return (host.port == 0 || host.port == address.port) &&
         (host.is_wildcard() || (host.family == address.family && host.bytes == address.bytes));
}

TimePoint Wire::arrival(const Address& to) {
  if (!to.is_ip()) return scheduler_.now();
  const auto spread = static_cast<std::uint64_t>(std::max(faults.jitter, Duration::zero()).count());
  return after(after(scheduler_.now(), faults.latency), Duration(scheduler_.below(spread + 1)));
}

std::size_t Wire::shortened(std::size_t size, double chance) {
  return size > 1 && scheduler_.happens(chance) ? 1 + scheduler_.below(size - 1) : size;
}

bool Wire::is_cut(const Address& one, const Address& other) const {
  return one.is_ip() && std::ranges::any_of(cuts_, [&](const auto& sides) {
           return (matches(sides.first, one) && matches(sides.second, other)) ||
                  (matches(sides.first, other) && matches(sides.second, one));
         });
}

void Wire::heal() {
  cuts_.clear();
  for (auto& action : std::exchange(waiting_, {})) scheduler_.at(scheduler_.now(), std::move(action));
}

}  // namespace loopyard::sim
