#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <string>

#include "common/program.hpp"

namespace bench {

/// `IPV4:PORT` or `unix:PATH`, in the form that the socket calls take.
class Address {
 public:
  explicit Address(const std::string& text) {
    const std::size_t colon = text.find(':');
    const std::string host = text.substr(0, colon);
    const std::string rest = text.substr(colon + 1);
    auto& local = reinterpret_cast<sockaddr_un&>(storage_);
    auto& internet = reinterpret_cast<sockaddr_in&>(storage_);
    if (host == "unix" && rest.size() < sizeof local.sun_path) {
      local.sun_family = AF_UNIX;
      rest.copy(local.sun_path, rest.size());
    } else if (inet_pton(AF_INET, host.c_str(), &internet.sin_addr) == 1) {
      internet.sin_family = AF_INET;
      internet.sin_port = htons(parse_number<std::uint16_t>(rest));
    } else {
      throw std::invalid_argument("expected IPV4:PORT or unix:PATH, not " + text);
    }
  }

  [[nodiscard]] bool is_unix() const { return storage_.ss_family == AF_UNIX; }
  [[nodiscard]] const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return is_unix() ? sizeof(sockaddr_un) : sizeof(sockaddr_in); }

  /// Opens a socket of this family, with Nagle's algorithm off. Accepted sockets inherit that from their listener.
  [[nodiscard]] int open_socket(int type) const {
    const int fd = checked(socket(storage_.ss_family, type, 0), "socket");
    const int on = 1;
    if (type == SOCK_STREAM && !is_unix()) checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "nodelay");
    return fd;
  }

 private:
  sockaddr_storage storage_{};
};

}  // namespace bench
