#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <loopyard/address.hpp>
#include <loopyard/simulator.hpp>

namespace loopyard {

/// What goes wrong on a simulated network: by default, nothing. Chances are from 0 to 1.
/// Unix-domain sockets suffer only short reads and writes.
struct NetworkFaults {
  Duration latency{};           ///< One way.
  Duration jitter{};            ///< Up to this much more, at random. It reorders datagrams, but never a stream.
  double short_reads = 0;       ///< The chance that a read gives only some of what has arrived.
  double short_writes = 0;      ///< The chance that a send takes only some of what would fit.
  double resets = 0;            ///< The chance that a send resets its connection at both ends.
  double refused_connects = 0;  ///< The chance that a connect is refused although something listens.
  double datagram_loss = 0;
};

/// The controls of the `sim` transport. [the thread that steps it, inside or outside its loops]
///
/// An address here is a pattern: port 0 matches every port, a wildcard host every host, and `Address{}` everything.
/// A socket that binds no host of its own is on the loopback address.
class SimulatedNetwork : public Simulator {
 public:
  static constexpr std::string_view interface_name = "loopyard::SimulatedNetwork/1";

  /// Takes `provider_of(group)->simulator()`. Null if that is null or of another kind. Lives as long as the provider.
  [[nodiscard]] static SimulatedNetwork* from(Simulator* simulator) noexcept {
    return simulator != nullptr ? static_cast<SimulatedNetwork*>(simulator->find_interface(interface_name)) : nullptr;
  }

  [[nodiscard]] virtual std::uint64_t seed() const noexcept = 0;
  [[nodiscard]] virtual NetworkFaults faults() const noexcept = 0;

  /// What is already on its way keeps its time of arrival.
  virtual void set_faults(const NetworkFaults& faults) noexcept = 0;

  /// Cuts the two off from each other, both ways. Datagrams are lost; connects and streams wait, and hear nothing.
  virtual void partition(const Address& one, const Address& other) noexcept = 0;

  /// Ends every partition.
  virtual void heal() noexcept = 0;

  /// Resets, at both ends and at once, every connection that has an end at `address`. Returns how many there were.
  virtual std::size_t reset_connections(const Address& address) noexcept = 0;

  /// For finding leaks. It counts connections that wait in a backlog.
  [[nodiscard]] virtual std::size_t open_sockets() const noexcept = 0;

  /// Sums up the time, order and size of every step and event so far. A program that takes nothing from outside gives
  /// the same hash for the same seed. The trace itself goes to the engine's log, at level `debug`.
  [[nodiscard]] virtual std::uint64_t trace_hash() const noexcept = 0;
};

}  // namespace loopyard
