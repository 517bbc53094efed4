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
  [[nodiscard]] std::uint16_t port() const { return ntohs(internet().sin_port); }

  [[nodiscard]] std::string text() const {
    if (is_unix()) return std::string("unix:") + reinterpret_cast<const sockaddr_un&>(storage_).sun_path;
    return inet_ntoa(internet().sin_addr) + (':' + std::to_string(port()));
  }

  /// Opens a socket of this family, with Nagle's algorithm off. Accepted sockets inherit that from their listener.
  [[nodiscard]] int open_socket(int type) const {
    const int fd = checked(socket(storage_.ss_family, type, 0), "socket");
    const int on = 1;
    if (type != SOCK_DGRAM && !is_unix()) checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "nodelay");
    return fd;
  }

  /// Opens a socket that is bound here and, if it is for streams, listening. This address then has its port.
  [[nodiscard]] int bind_socket(int type, bool shares_port = false) {
    const int fd = open_socket(type);
    const int on = 1;
    if (shares_port) checked(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on), "reuseport");
    checked(bind(fd, data(), size()), "bind");
    if (type == SOCK_STREAM) checked(listen(fd, SOMAXCONN), "listen");
    socklen_t room = sizeof storage_;
    checked(getsockname(fd, reinterpret_cast<sockaddr*>(&storage_), &room), "getsockname");
    return fd;
  }

 private:
  [[nodiscard]] const sockaddr_in& internet() const { return reinterpret_cast<const sockaddr_in&>(storage_); }

  sockaddr_storage storage_{};
};

/// Makes `close` send a reset. TIME_WAIT would use up the ports in a second of churn, and slow the next contender.
inline void reset_at_close(int fd) {
  const linger reset{.l_onoff = 1, .l_linger = 0};
  checked(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "linger");
}

}  // namespace bench
