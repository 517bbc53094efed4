#include "ports.hpp"

#include <algorithm>
#include <cerrno>

namespace loopyard::sim {

namespace {

constexpr std::array<std::uint8_t, 12> mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::uint16_t first_ephemeral = 32768;

bool is_abstract(const Address& address) { return address.path().starts_with('\0'); }

/// Whether `socket`, bound to `own`, takes what is sent to `host`.
bool covers(const Socket& socket, const Address& own, const Address& host) {
  if (!own.is_wildcard()) return own.family == host.family && own.bytes == host.bytes;
  return own.family == host.family || (own.family == Family::ipv6 && socket.option_value(SocketOption::ipv6_only) == 0);
}

}  // namespace

Address unmapped(const Address& address) {
  if (address.family != Family::ipv6 ||
      !std::equal(mapped_prefix.begin(), mapped_prefix.end(), address.bytes.begin())) {
    return address;
  }
  Address plain{.family = Family::ipv4, .port = address.port};
  std::copy_n(&address.bytes[mapped_prefix.size()], 4, plain.bytes.begin());
  return plain;
}

Address seen_by(const Socket& socket, const Address& address) {
  if (socket.family != Family::ipv6 || address.family != Family::ipv4) return address;
  Address mapped{.family = Family::ipv6, .port = address.port};
  std::copy_n(address.bytes.begin(), 4, std::ranges::copy(mapped_prefix, mapped.bytes.begin()).out);
  return mapped;
}

Address on_a_host(const Address& address, Family family) {
  if (!address.is_wildcard()) return address;
  Address loopback{.family = family, .port = address.port};
  if (family == Family::ipv4) {
    loopback.bytes = {127, 0, 0, 1};
  } else {
    loopback.bytes[15] = 1;
  }
  return loopback;
}

Address destination(const Address& peer) {
  const Address plain = unmapped(peer);
  return on_a_host(plain, plain.family);
}

bool Ports::is_free(const Socket& socket, const Address& address, bool may_share) const {
  const auto found = by_port_.find(address.port);
  if (found == by_port_.end()) return true;
  const auto shares = [&](const Socket& one) { return may_share && one.option_value(SocketOption::reuse_port) != 0; };
  return std::ranges::none_of(found->second, [&](const Socket* other) {
    return other->is_datagram == socket.is_datagram && !(shares(socket) && shares(*other)) &&
           (covers(*other, other->local, address) || covers(socket, address, other->local));
  });
}

Errno Ports::bind(Socket& socket, const Address& address) {
  if (address.family != socket.family) return EAFNOSUPPORT;
  if (socket.is_bound || socket.side) return EINVAL;
  Address local = unmapped(address);
  if (!local.is_ip()) {
    if (local.path_size == 0) return EINVAL;
    Socket*& holder = by_path_[std::string(local.path())];
    if (holder != nullptr) return EADDRINUSE;
    holder = &socket;
  } else if (local.port != 0) {
    if (!is_free(socket, local, /*may_share=*/true)) return EADDRINUSE;
  } else {
    for (int tries = 0; local.port == 0 || !is_free(socket, local, /*may_share=*/false); ++tries) {
      if (tries == first_ephemeral) return EADDRNOTAVAIL;
      local.port = last_ephemeral_ = std::max(first_ephemeral, static_cast<std::uint16_t>(last_ephemeral_ + 1));
    }
  }
  if (local.is_ip()) by_port_[local.port].push_back(&socket);
  socket.local = local;
  socket.is_bound = true;
  return 0;
}

Errno Ports::bind_if_unbound(Socket& socket, const Address& host) {
  return socket.is_bound || !host.is_ip() ? 0 : bind(socket, seen_by(socket, host));
}

void Ports::unbind(const Socket& socket, Closing how) {
  if (!socket.is_bound) return;
  if (socket.local.is_ip()) {
    const auto holders = by_port_.find(socket.local.port);
    std::erase(holders->second, &socket);
    if (holders->second.empty()) by_port_.erase(holders);
  } else if (const auto file = by_path_.find(socket.local.path());
             how == Closing::unlink || is_abstract(socket.local)) {
    by_path_.erase(file);
  } else {
    file->second = nullptr;
  }
}

bool Ports::has_file(const Address& address) const { return is_abstract(address) || by_path_.contains(address.path()); }

std::vector<Socket*> Ports::receivers(bool datagram, const Address& from, const Address& to) const {
  std::vector<Socket*> best;
  if (!to.is_ip()) {
    const auto file = by_path_.find(to.path());
    if (file != by_path_.end() && file->second != nullptr && file->second->backlog_limit != 0) best = {file->second};
    return best;
  }
  const auto holders = by_port_.find(to.port);
  if (holders == by_port_.end()) return best;
  bool best_is_connected = false;
  for (Socket* socket : holders->second) {
    const bool connected = socket->peer.family != Family::none;
    if (datagram ? !socket->is_datagram : socket->backlog_limit == 0) continue;
    if (!covers(*socket, socket->local, to) || (connected ? socket->peer != from : best_is_connected)) continue;
    if (connected && !best_is_connected) best.clear();
    best_is_connected = connected;
    best.push_back(socket);
  }
  return best;
}

}  // namespace loopyard::sim
