#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include <loopyard/address.hpp>

namespace loopyard::detail {

/// An `Address` as the system's calls take and give it. A new one is ready to be filled by such a call.
struct SystemAddress {
  union {
    sockaddr any;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
    sockaddr_un unix_domain;
  };
  socklen_t size = sizeof(sockaddr_un);

  SystemAddress() noexcept { any.sa_family = AF_UNSPEC; }

  /// False if the address is empty, or its path is too long for this system.
  [[nodiscard]] bool assign(const Address& address) noexcept {
    switch (address.family) {
      case Family::ipv4:
        ipv4 = {};
        ipv4.sin_family = AF_INET;
        ipv4.sin_port = htons(address.port);
        std::memcpy(&ipv4.sin_addr, address.bytes.data(), sizeof(in_addr));
        size = sizeof(ipv4);
        return true;
      case Family::ipv6:
        ipv6 = {};
        ipv6.sin6_family = AF_INET6;
        ipv6.sin6_port = htons(address.port);
        ipv6.sin6_scope_id = address.scope;
        std::memcpy(&ipv6.sin6_addr, address.bytes.data(), sizeof(in6_addr));
        size = sizeof(ipv6);
        return true;
      case Family::unix_domain:
        if (address.path_size > sizeof(unix_domain.sun_path)) return false;
        unix_domain = {};
        unix_domain.sun_family = AF_UNIX;
        std::memcpy(unix_domain.sun_path, address.bytes.data(), address.path_size);
        size = static_cast<socklen_t>(path_offset + address.path_size);
        return true;
      case Family::none:
        break;
    }
    return false;
  }

  [[nodiscard]] Address to_address() const noexcept {
    Address address;
    if (size == 0) return address;
    if (any.sa_family == AF_INET) {
      address.family = Family::ipv4;
      address.port = ntohs(ipv4.sin_port);
      std::memcpy(address.bytes.data(), &ipv4.sin_addr, sizeof(in_addr));
    } else if (any.sa_family == AF_INET6) {
      address.family = Family::ipv6;
      address.port = ntohs(ipv6.sin6_port);
      address.scope = ipv6.sin6_scope_id;
      std::memcpy(address.bytes.data(), &ipv6.sin6_addr, sizeof(in6_addr));
    } else if (any.sa_family == AF_UNIX) {
      address.family = Family::unix_domain;
      address.path_size = static_cast<std::uint8_t>(path_size());
      std::memcpy(address.bytes.data(), unix_domain.sun_path, address.path_size);
    }
    return address;
  }

 private:
  static constexpr std::size_t path_offset = offsetof(sockaddr_un, sun_path);

  [[nodiscard]] std::size_t path_size() const noexcept {
    const std::size_t given = std::clamp<std::size_t>(size, path_offset, sizeof(sockaddr_un)) - path_offset;
#ifdef __linux__
    if (given > 0 && unix_domain.sun_path[0] == '\0') return given;  // Abstract: every byte counts.
#endif
    return ::strnlen(unix_domain.sun_path, given);
  }
};

}  // namespace loopyard::detail
