#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include <loopyard/simulated_network.hpp>

#include "ports.hpp"
#include "scheduler.hpp"
#include "socket.hpp"
#include "wire.hpp"

namespace loopyard::sim {

/// The operating system of a simulation: the sockets that all the transports of one provider share.
class Network final : public SimulatedNetwork {
 public:
  Network(std::uint64_t seed, Log& log) : scheduler(seed, log), seed_(seed) {}

  [[nodiscard]] Socket& open(Family family, bool datagram);

  /// Null for a descriptor that is closed, or is the real system's.
  [[nodiscard]] Socket* find(Descriptor descriptor);
  void close(Socket& socket, Closing how);

  [[nodiscard]] TimePoint now() const noexcept override { return scheduler.now(); }
  void join(SteppedLoop& loop) noexcept override { scheduler.join(loop); }
  void leave(SteppedLoop& loop) noexcept override { scheduler.leave(loop); }
  bool step(TimePoint limit) noexcept override { return scheduler.step(limit); }
  [[nodiscard]] void* find_interface(std::string_view name) noexcept override;

  [[nodiscard]] std::uint64_t seed() const noexcept override { return seed_; }
  [[nodiscard]] NetworkFaults faults() const noexcept override { return wire.faults; }
  void set_faults(const NetworkFaults& faults) noexcept override { wire.faults = faults; }
  void partition(const Address& one, const Address& other) noexcept override { wire.cut(one, other); }
  void heal() noexcept override { wire.heal(); }
  std::size_t reset_connections(const Address& address) noexcept override;
  [[nodiscard]] std::size_t open_sockets() const noexcept override { return sockets_.size(); }
  [[nodiscard]] std::uint64_t trace_hash() const noexcept override { return scheduler.trace_hash(); }

  Scheduler scheduler;
  Wire wire{scheduler};
  Ports ports;

 private:
  std::uint64_t seed_;
  std::map<Descriptor, Socket, std::greater<>> sockets_;
  Descriptor last_descriptor_ = no_descriptor;  // never used again, so that a stale one gives EBADF
};

}  // namespace loopyard::sim
