#pragma once

#include <algorithm>
#include <cerrno>

#include "streams.hpp"

namespace loopyard::sim {

/// The half of a transport that works on descriptors, and so needs nothing but the network.
class SocketCalls : public Transport {
 public:
  Errno open(Family family, SocketRole role, Descriptor& opened) noexcept final {
    const bool datagram = role == SocketRole::datagram;
    if (family == Family::none || (datagram && family == Family::unix_domain)) return EAFNOSUPPORT;
    opened = network_.open(family, datagram).descriptor;
    return 0;
  }

  Errno prepare(Descriptor descriptor) noexcept final { return network_.find(descriptor) != nullptr ? 0 : EBADF; }

  Errno bind(Descriptor descriptor, const Address& address) noexcept final {
    return with(descriptor, [&](Socket& socket) { return network_.ports.bind(socket, address); });
  }

  Errno listen(Descriptor descriptor, int backlog) noexcept final {
    return with(descriptor, [&](Socket& socket) { return streams_.listen(socket, backlog); });
  }

  Errno set_option(Descriptor descriptor, SocketOption option, int value) noexcept final {
    const bool is_buffer = option == SocketOption::send_buffer_bytes || option == SocketOption::receive_buffer_bytes;
    return with(descriptor, [&](Socket& socket) {
      if (value < 0) return EINVAL;
      socket.option(option) = is_buffer ? std::max(value, 1) : value;
      if (is_buffer && socket.side && socket.side->connected) {
        streams_.transmit(socket.side.other());
        socket.changed();
      }
      return 0;
    });
  }

  Errno get_option(Descriptor descriptor, SocketOption option, int& value) noexcept final {
    return with(descriptor, [&](Socket& socket) {
      value = socket.option(option);
      return 0;
    });
  }

  Errno local_address(Descriptor descriptor, Address& address) noexcept final {
    return with(descriptor, [&](const Socket& socket) {
      address = seen_by(socket, socket.side ? socket.side->address : socket.local);
      return 0;
    });
  }

  Errno peer_address(Descriptor descriptor, Address& address) noexcept final {
    return with(descriptor, [&](const Socket& socket) {
      const Address& peer = socket.side && socket.side->connected == 0 ? socket.side.other()->address : socket.peer;
      if (peer.family == Family::none) return ENOTCONN;
      address = seen_by(socket, peer);
      return 0;
    });
  }

  Errno shutdown_output(Descriptor descriptor) noexcept final {
    return with(descriptor, [&](Socket& socket) { return streams_.shutdown_output(socket); });
  }

  [[nodiscard]] std::size_t unacknowledged_bytes(Descriptor descriptor) noexcept final {
    const Socket* socket = network_.find(descriptor);
    return socket != nullptr && socket->side && socket->local.is_ip() ? socket->side->output.size() : 0;
  }

  void close(Descriptor descriptor, Closing how) noexcept final {
    if (Socket* socket = network_.find(descriptor)) network_.close(*socket, how);
  }

 protected:
  explicit SocketCalls(Network& network) noexcept : network_(network), streams_(network) {}

  template <class Call>
  Errno with(Descriptor descriptor, const Call& call) {
    Socket* socket = network_.find(descriptor);
    return socket != nullptr ? call(*socket) : EBADF;
  }

  Network& network_;
  Streams streams_;
};

}  // namespace loopyard::sim
