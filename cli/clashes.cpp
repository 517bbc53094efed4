#include "clashes.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include <fmt/format.h>

namespace loopyard::cli {
namespace {

#ifdef __linux__
constexpr bool wildcard_takes_port = true;
#else
constexpr bool wildcard_takes_port = false;  // BSD lets a particular address be bound beside it
#endif

/// What one listener would take.
struct Claim {
  std::string place;
  std::string listen;
  std::map<SocketOption, int> options{};
  Endpoint endpoint = Endpoint::parse(listen);
};

bool shares_port(const Claim& claim) {
  return claim.options.contains(SocketOption::reuse_port) && claim.options.at(SocketOption::reuse_port) != 0;
}

bool takes_ipv4_too(const Claim& claim) {
  if (claim.options.contains(SocketOption::ipv6_only)) return claim.options.at(SocketOption::ipv6_only) == 0;
  int is_only = 1;
  socklen_t size = sizeof is_only;
  if (const int probe = ::socket(AF_INET6, SOCK_STREAM, 0); probe >= 0) {
    ::getsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &is_only, &size);
    ::close(probe);
  }
  return is_only == 0;
}

/// Gives a host name the address that `bind` would use. One that is unknown here stays a name.
void look_up(Endpoint& endpoint) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (endpoint.address || ::getaddrinfo(endpoint.host.c_str(), nullptr, &hints, &first) != 0) return;
  std::array<char, NI_MAXHOST> host{};
  const bool is_ipv6 = first->ai_family == AF_INET6;
  const int error =
      ::getnameinfo(first->ai_addr, first->ai_addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  ::freeaddrinfo(first);
  if (error != 0) return;
  endpoint.address =
      Address::parse(fmt::format(fmt::runtime(is_ipv6 ? "[{}]:{}" : "{}:{}"), host.data(), endpoint.port));
}

bool covers(const Claim& wide, const Address& other) {
  const Address& address = *wide.endpoint.address;
  if (!wildcard_takes_port || !address.is_wildcard()) return false;
  return address.family == other.family || (address.family == Family::ipv6 && takes_ipv4_too(wide));
}

/// An abstract name is no path, and stays as it is.
std::filesystem::path socket_file(const Endpoint& endpoint) {
  const std::filesystem::path path(endpoint.address->path());
  return path.is_absolute() ? path.lexically_normal() : path;
}

bool clash(Claim& one, Claim& other) {
  Endpoint& left = one.endpoint;
  Endpoint& right = other.endpoint;
  if (left.host.empty() && right.host.empty()) return socket_file(left) == socket_file(right);
  if (left.port == 0 || left.port != right.port || (shares_port(one) && shares_port(other))) return false;
  if (left.host == right.host) return true;
  look_up(left);
  look_up(right);
  if (!left.address || !right.address) return false;
  return left.address == right.address || covers(one, *right.address) || covers(other, *left.address);
}

}  // namespace

void refuse_clashes(const Manifest& manifest) {
  std::vector<Claim> claims;
  for (const ServerEntry& server : manifest.servers) {
    claims.push_back({server.place, server.listen, server.socket_options});
    if (server.listener_per_loop) claims.back().options[SocketOption::reuse_port] = 1;
  }
  if (manifest.admin) claims.push_back({manifest.admin->place, manifest.admin->listen});

  for (std::size_t later = 1; later < claims.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      if (!clash(claims[earlier], claims[later])) continue;
      throw Error(fmt::format("{} cannot listen on {}, because servers[{}] listens on {}; give it another \"listen\"",
                              claims[later].place, claims[later].listen, earlier, claims[earlier].listen));
    }
  }
}

}  // namespace loopyard::cli
