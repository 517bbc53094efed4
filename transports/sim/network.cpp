#include "network.hpp"

#include "streams.hpp"

namespace loopyard::sim {

Socket& Network::open(Family family, bool datagram) {
  --last_descriptor_;
  return sockets_.try_emplace(last_descriptor_, last_descriptor_, family, datagram).first->second;
}

Socket* Network::find(Descriptor descriptor) {
  const auto found = sockets_.find(descriptor);
  return found == sockets_.end() ? nullptr : &found->second;
}

void Network::close(Socket& socket, Closing how) {
  scheduler.trace("close of socket", socket.descriptor);
  ports.unbind(socket, how);
  Streams(*this).close(socket, how);
  sockets_.erase(Descriptor{socket.descriptor});
}

void* Network::find_interface(std::string_view name) noexcept {
  return name == interface_name ? static_cast<SimulatedNetwork*>(this) : nullptr;
}

std::size_t Network::reset_connections(const Address& address) noexcept {
  std::size_t count = 0;
  for (const auto& [descriptor, socket] : sockets_) {
    const Side& side = socket.side;
    if (!side || side->is_reset || !(matches(address, side->address) || matches(address, side.other()->address))) {
      continue;
    }
    Streams(*this).reset_both_ends(side);
    ++count;
  }
  return count;
}

}  // namespace loopyard::sim
