#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "socket.hpp"

namespace loopyard::sim {

/// An IPv4 address in place of its `::ffff:` form, which the network itself never uses.
[[nodiscard]] Address unmapped(const Address& address);

/// `address` as `socket` reports it: an IPv6 socket sees IPv4 peers in the `::ffff:` form.
[[nodiscard]] Address seen_by(const Socket& socket, const Address& address);

/// `address`, with the loopback host of `family` in place of a wildcard.
[[nodiscard]] Address on_a_host(const Address& address, Family family);

/// Where a connect or a datagram goes that names `peer`.
[[nodiscard]] Address destination(const Address& peer);

/// Who has which address. Every host exists, so a socket may bind any.
class Ports {
 public:
  Errno bind(Socket& socket, const Address& address);

  /// Gives an IP socket that has no address an ephemeral port on `host`.
  Errno bind_if_unbound(Socket& socket, const Address& host);
  void unbind(const Socket& socket, Closing how);

  /// The listeners, or the datagram sockets, that best match a message from `from` to `to`.
  [[nodiscard]] std::vector<Socket*> receivers(bool datagram, const Address& from, const Address& to) const;

  /// Whether a file stands at this Unix-domain path, which it does until a close unlinks it.
  [[nodiscard]] bool has_file(const Address& address) const;

 private:
  [[nodiscard]] bool is_free(const Socket& socket, const Address& address, bool may_share) const;

  std::map<std::uint16_t, std::vector<Socket*>> by_port_;
  std::map<std::string, Socket*, std::less<>> by_path_;
  std::uint16_t last_ephemeral_ = 0;
};

}  // namespace loopyard::sim
