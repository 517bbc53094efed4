#include <arpa/inet.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include <loopyard/address.hpp>
#include <loopyard/error.hpp>
#include <loopyard/socket_option.hpp>

namespace loopyard {
namespace {

constexpr std::string_view unix_scheme = "unix:";

[[noreturn]] void throw_bad_address(std::string_view text, std::string_view why) {
  std::string shown(text.substr(0, 300));
  std::replace(shown.begin(), shown.end(), '\0', '?');
  throw Error(
      fmt::format("\"{}\" is no address: {}. Write it like 127.0.0.1:7000, [::1]:7000 or unix:/path", shown, why),
      std::make_error_code(std::errc::invalid_argument));
}

template <class Integer>
bool read_integer(std::string_view text, Integer& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

Address parse_unix(std::string_view text) {
  constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  const std::string_view path = text.substr(unix_scheme.size());
  if (path.empty()) throw_bad_address(text, "the path is missing");
  if (path.size() > longest) throw_bad_address(text, fmt::format("the path is longer than {} bytes", longest));
  Address address{.family = Family::unix_domain, .path_size = static_cast<std::uint8_t>(path.size())};
  std::copy(path.begin(), path.end(), address.bytes.begin());
  if (path.front() == '@') address.bytes[0] = 0;
  return address;
}

Address parse_ipv6(std::string_view text, const std::string& host, std::uint16_t port) {
  Address address{.family = Family::ipv6, .port = port};
  const std::size_t percent = host.find('%');
  if (::inet_pton(AF_INET6, host.substr(0, percent).c_str(), address.bytes.data()) != 1) {
    throw_bad_address(text, "what is in the brackets is no IPv6 address");
  }
  if (percent != std::string::npos) {
    const std::string interface = host.substr(percent + 1);
    if (!read_integer(interface, address.scope)) address.scope = ::if_nametoindex(interface.c_str());
    if (address.scope == 0) throw_bad_address(text, fmt::format("there is no interface \"{}\"", interface));
  }
  return address;
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text) {
  if (text.starts_with(unix_scheme)) return {parse_unix(text), "", 0};
  if (text.find('\0') != std::string_view::npos) throw_bad_address(text, "it holds a NUL");

  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) throw_bad_address(text, "the port is missing");
  Endpoint endpoint{std::nullopt, std::string(text.substr(0, colon)), 0};
  const std::string& host = endpoint.host;
  if (!read_integer(text.substr(colon + 1), endpoint.port)) {
    throw_bad_address(text, "the port must be a number from 0 to 65535");
  }
  if (host.empty()) throw_bad_address(text, "the host is missing (0.0.0.0 is every interface)");

  Address ipv4{.family = Family::ipv4, .port = endpoint.port};
  if (host.starts_with('[') && host.ends_with(']')) {
    endpoint.address = parse_ipv6(text, host.substr(1, host.size() - 2), endpoint.port);
  } else if (::inet_pton(AF_INET, host.c_str(), ipv4.bytes.data()) == 1) {
    endpoint.address = ipv4;
  } else if (host.find_first_not_of("0123456789.") == std::string::npos) {
    throw_bad_address(text, "an IPv4 address is four numbers from 0 to 255");
  } else if (host.find_first_of(":/[] \t") != std::string::npos) {
    throw_bad_address(text, "the host is neither a name nor an IPv6 address in brackets");
  }
  return endpoint;
}

Address Address::parse(std::string_view text) {
  const Endpoint endpoint = Endpoint::parse(text);
  if (!endpoint.address) throw_bad_address(text, "the host must be numeric here");
  return *endpoint.address;
}

std::string Address::host() const {
  if (!is_ip()) return {};
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(family == Family::ipv4 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
  return scope == 0 ? text.data() : fmt::format("{}%{}", text.data(), scope);
}

std::string Address::to_string() const {
  if (family == Family::ipv4) return fmt::format("{}:{}", host(), port);
  if (family == Family::ipv6) return fmt::format("[{}]:{}", host(), port);
  if (family == Family::none) return {};
  return path().starts_with('\0') ? fmt::format("unix:@{}", path().substr(1)) : fmt::format("unix:{}", path());
}

const char* to_string(SocketOption option) noexcept {
  static constexpr std::array names{
      "no_delay",      "keep_alive",   "keep_alive_idle_seconds", "keep_alive_interval_seconds", "keep_alive_probes",
      "reuse_address", "reuse_port",   "send_buffer_bytes",       "receive_buffer_bytes",        "ipv6_only",
      "broadcast",     "traffic_class"};
  static_assert(names.size() == static_cast<std::size_t>(SocketOption::traffic_class) + 1);
  return names[static_cast<std::size_t>(option)];
}

}  // namespace loopyard
