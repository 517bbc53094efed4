#pragma once

#include "network.hpp"

namespace loopyard::sim {

/// UDP. A sender is never full; a receiver that is full drops what comes.
class Datagrams {
 public:
  explicit Datagrams(Network& network) noexcept : network_(network) {}

  Errno connect(Socket& socket, const Address& peer);
  Errno send(Socket& socket, const Datagram& datagram);

  /// Takes the first datagram from a socket that has one.
  [[nodiscard]] Datagram::Owned receive(Socket& socket);

 private:
  /// Here `peer` is where it comes from, and `local` where it goes.
  void arrive(const Datagram::Owned& datagram, Descriptor sender);

  Network& network_;
};

}  // namespace loopyard::sim
