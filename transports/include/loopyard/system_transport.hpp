#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <utility>

#include <loopyard/detail/packet_info.hpp>
#include <loopyard/detail/socket_calls.hpp>
#include <loopyard/transport.hpp>

namespace loopyard {

/// The calls on a descriptor, for any transport of the operating system's sockets: Linux, FreeBSD or macOS.
class SystemTransport : public Transport {
 public:
  Errno open(Family family, SocketRole role, Descriptor& opened) noexcept override {
    if (family == Family::none) return EAFNOSUPPORT;
    const int domain = family == Family::ipv4 ? AF_INET : family == Family::ipv6 ? AF_INET6 : AF_UNIX;
    const bool datagrams = role == SocketRole::datagram;
    Errno error = detail::open_socket(domain, datagrams ? SOCK_DGRAM : SOCK_STREAM, opened);
    if (error != 0 || !datagrams || domain == AF_UNIX) return error;
    error = detail::ask_for_destinations(opened, family);
    if (error != 0) ::close(std::exchange(opened, no_descriptor));
    return error;
  }

  Errno prepare(Descriptor socket) noexcept override {
    int type = 0;
    if (const Errno error = detail::get_integer(socket, SOL_SOCKET, SO_TYPE, type); error != 0) return error;
    return type == SOCK_STREAM ? detail::make_safe(socket) : EPROTOTYPE;
  }

  Errno bind(Descriptor socket, const Address& address) noexcept override {
    detail::SystemAddress system;
    if (!system.assign(address)) return EINVAL;
    const Errno error = detail::error_of(::bind(socket, &system.any, system.size));
    if (error != EADDRINUSE || !is_abandoned(address, system)) return error;
    ::unlink(file_of(address).data());
    return detail::error_of(::bind(socket, &system.any, system.size));
  }

  Errno listen(Descriptor socket, int backlog) noexcept override {
    return detail::error_of(::listen(socket, backlog > 0 ? backlog : INT_MAX));
  }

  Errno set_option(Descriptor socket, SocketOption option, int value) noexcept override {
    const OptionName name = name_of(socket, option);
    // A dual-stack socket marks its IPv4 packets by the other family's option, where the system allows.
    if (option == SocketOption::traffic_class && name.level == IPPROTO_IPV6) {
      detail::set_integer(socket, IPPROTO_IP, IP_TOS, value);
    }
    return detail::set_integer(socket, name.level, name.number, value);
  }

  Errno get_option(Descriptor socket, SocketOption option, int& value) noexcept override {
    const OptionName name = name_of(socket, option);
    const Errno error = detail::get_integer(socket, name.level, name.number, value);
    if (error == 0 && name.is_switch && value != 0) value = 1;  // BSD answers with the option's bit.
    return error;
  }

  Errno local_address(Descriptor socket, Address& address) noexcept override {
    return ask_address(::getsockname, socket, address);
  }

  Errno peer_address(Descriptor socket, Address& address) noexcept override {
    return ask_address(::getpeername, socket, address);
  }

  Errno shutdown_output(Descriptor socket) noexcept override { return detail::error_of(::shutdown(socket, SHUT_WR)); }

  [[nodiscard]] std::size_t unacknowledged_bytes(Descriptor socket) noexcept override {
    int count = 0;
#if defined(SO_NWRITE)
    detail::get_integer(socket, SOL_SOCKET, SO_NWRITE, count);
#elif defined(FIONWRITE)
    ::ioctl(socket, FIONWRITE, &count);
#else
    ::ioctl(socket, TIOCOUTQ, &count);
#endif
    return count > 0 && bound_address(socket).is_ip() ? static_cast<std::size_t>(count) : 0;
  }

  void close(Descriptor socket, Closing how) noexcept override {
    if (how == Closing::reset) {
      const linger at_once{1, 0};
      ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
    } else if (how == Closing::unlink) {
      // Before closing: afterwards another server may take the path over.
      if (const FileName file = file_of(bound_address(socket)); file[0] != '\0') ::unlink(file.data());
    }
    ::close(socket);
  }

 protected:
  /// Empty if the system cannot say.
  [[nodiscard]] static Address bound_address(Descriptor socket) noexcept {
    Address address;
    ask_address(::getsockname, socket, address);
    return address;
  }

 private:
  using FileName = std::array<char, sizeof(Address::bytes) + 1>;

  struct OptionName {
    int level = SOL_SOCKET;
    int number = -1;
    bool is_switch = false;
  };

  template <class Call>
  static Errno ask_address(Call call, Descriptor socket, Address& address) noexcept {
    detail::SystemAddress system;
    if (call(socket, &system.any, &system.size) < 0) return errno;
    address = system.to_address();
    return 0;
  }

  /// Empty unless the address is a place in the file system.
  static FileName file_of(const Address& address) noexcept {
    FileName file{};
    address.path().copy(file.data(), file.size() - 1);
    return file;
  }

  /// True of a socket file that no socket is bound to. It asks with a datagram socket, which a live listener turns
  /// away for its type without seeing a connection.
  static bool is_abandoned(const Address& address, const detail::SystemAddress& system) noexcept {
    struct stat status{};
    if (::lstat(file_of(address).data(), &status) < 0 || !S_ISSOCK(status.st_mode)) return false;
    Descriptor probe = no_descriptor;
    if (detail::open_socket(AF_UNIX, SOCK_DGRAM, probe) != 0) return false;
    const Errno answer = detail::error_of(::connect(probe, &system.any, system.size));
    ::close(probe);
    return answer == ECONNREFUSED;
  }

  static OptionName name_of(Descriptor socket, SocketOption option) noexcept {
    switch (option) {
      case SocketOption::no_delay:
        return {IPPROTO_TCP, TCP_NODELAY, true};
      case SocketOption::keep_alive:
        return {SOL_SOCKET, SO_KEEPALIVE, true};
      case SocketOption::keep_alive_idle_seconds:
#ifdef TCP_KEEPIDLE
        return {IPPROTO_TCP, TCP_KEEPIDLE};
#else
        return {IPPROTO_TCP, TCP_KEEPALIVE};
#endif
      case SocketOption::keep_alive_interval_seconds:
        return {IPPROTO_TCP, TCP_KEEPINTVL};
      case SocketOption::keep_alive_probes:
        return {IPPROTO_TCP, TCP_KEEPCNT};
      case SocketOption::reuse_address:
        return {SOL_SOCKET, SO_REUSEADDR, true};
      case SocketOption::reuse_port:
#ifdef SO_REUSEPORT_LB
        return {SOL_SOCKET, SO_REUSEPORT_LB, true};  // FreeBSD's plain option does not spread connections.
#else
        return {SOL_SOCKET, SO_REUSEPORT, true};
#endif
      case SocketOption::send_buffer_bytes:
        return {SOL_SOCKET, SO_SNDBUF};
      case SocketOption::receive_buffer_bytes:
        return {SOL_SOCKET, SO_RCVBUF};
      case SocketOption::ipv6_only:
        return {IPPROTO_IPV6, IPV6_V6ONLY, true};
      case SocketOption::broadcast:
        return {SOL_SOCKET, SO_BROADCAST, true};
      case SocketOption::traffic_class:
        if (bound_address(socket).family == Family::ipv6) return {IPPROTO_IPV6, IPV6_TCLASS};
        return {IPPROTO_IP, IP_TOS};
    }
    return {};
  }
};

}  // namespace loopyard
