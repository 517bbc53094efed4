#include "datagrams.hpp"

#include <cerrno>
#include <utility>

namespace loopyard::sim {

namespace {

constexpr std::size_t largest_datagram = 65'507;

/// What a datagram takes of a receive buffer, so that empty ones fill it too.
std::size_t weight(const Datagram::Owned& datagram) { return datagram.data.size() + 64; }

}  // namespace

Errno Datagrams::connect(Socket& socket, const Address& peer) {
  if (peer.family != socket.family) return EAFNOSUPPORT;
  const Address to = destination(peer);
  const Errno error = network_.ports.bind_if_unbound(socket, on_a_host({.family = to.family}, to.family));
  if (error == 0) socket.peer = to;
  return error;
}

Errno Datagrams::send(Socket& socket, const Datagram& datagram) {
  const Address to = datagram.peer.family == Family::none ? socket.peer : destination(datagram.peer);
  if (to.family == Family::none) return EDESTADDRREQ;
  if (to.family != socket.family && to.family != Family::ipv4) return EAFNOSUPPORT;
  if (datagram.data.size() > largest_datagram) return EMSGSIZE;
  if (const Errno error = network_.ports.bind_if_unbound(socket, socket.local)) return error;

  const bool has_source = datagram.local.is_ip() && !datagram.local.is_wildcard();
  Address from = has_source ? unmapped(datagram.local) : on_a_host(socket.local, to.family);
  from.port = socket.local.port;
  const bool lost = network_.scheduler.happens(network_.wire.faults.datagram_loss) || network_.wire.is_cut(from, to);
  network_.scheduler.trace(lost ? "datagram lost from socket" : "datagram from socket", socket.descriptor,
                           datagram.data.size());
  if (lost) return 0;
  network_.scheduler.at(network_.wire.arrival(to),
                        [self = *this, message = Datagram::Owned{datagram.data.to_owned(), from, to},
                         sender = socket.descriptor]() mutable { self.arrive(message, sender); });
  return 0;
}

void Datagrams::arrive(const Datagram::Owned& datagram, Descriptor sender) {
  const std::vector<Socket*> receivers = network_.ports.receivers(/*datagram=*/true, datagram.peer, datagram.local);
  if (receivers.empty()) {
    Socket* refused = network_.find(sender);
    if (refused == nullptr || refused->peer != datagram.local) return;
    refused->read_error = ECONNREFUSED;
    return refused->changed();
  }
  // By the sender's port, so that sockets which share a port each keep their own peers.
  Socket& socket = *receivers[datagram.peer.port % receivers.size()];
  if (socket.datagram_bytes >= socket.option_value(SocketOption::receive_buffer_bytes)) return;
  socket.datagram_bytes += weight(datagram);
  socket.datagrams.push_back({datagram.data, seen_by(socket, datagram.peer), seen_by(socket, datagram.local)});
  socket.changed();
}

Datagram::Owned Datagrams::receive(Socket& socket) {
  Datagram::Owned datagram = std::move(socket.datagrams.front());
  socket.datagrams.pop_front();
  socket.datagram_bytes -= weight(datagram);
  network_.scheduler.trace("datagram for socket", socket.descriptor, datagram.data.size());
  return datagram;
}

}  // namespace loopyard::sim
