#include "bootstrap/socket_setup.hpp"

#include "support/report.hpp"

namespace loopyard::detail {
namespace {

const char* remedy_for(Errno error) {
  switch (error) {
    case EADDRINUSE:
      return ". Stop whatever is using it, or choose another (port 0 takes any that is free)";
    case EADDRNOTAVAIL:
      return ". No interface of this machine has that address";
    case EACCES:
      return ". A port below 1024 needs a privilege, and a path a folder that can be written";
    case EMFILE:
      return ". Raise the limit with ulimit -n";
    default:
      return "";
  }
}

void set_option(Transport& transport, Descriptor socket, SocketOption option, int value) {
  if (const Errno error = transport.set_option(socket, option, value)) {
    require_success(error, fmt::format("set socket option {} to {}", to_string(option), value));
  }
}

}  // namespace

void require_success(Errno error, const std::string& attempt) {
  if (error == 0) return;
  throw Error(fmt::format("cannot {}: {}{}", attempt, errno_code(error).message(), remedy_for(error)),
              errno_code(error));
}

Descriptor open_socket(Transport& transport, Family family, SocketRole role, const SocketOptions& options,
                       const std::optional<Address>& local) {
  Descriptor socket = no_descriptor;
  require_success(transport.open(family, role, socket), "open a socket");
  try {
    if (family != Family::unix_domain && role != SocketRole::datagram)
      set_option(transport, socket, SocketOption::no_delay, 1);
    if (family != Family::unix_domain && role == SocketRole::listener)
      set_option(transport, socket, SocketOption::reuse_address, 1);
    for (const auto& [option, value] : options) set_option(transport, socket, option, value);
    if (local) require_success(transport.bind(socket, *local), "bind to " + local->to_string());
  } catch (...) {
    transport.close(socket, Closing::normal);
    throw;
  }
  return socket;
}

}  // namespace loopyard::detail
