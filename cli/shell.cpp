#include "shell.hpp"

#include <fmt/format.h>

namespace loopyard::cli {
namespace {

/// A Unix-domain socket's path, or its abstract name after an `@`.
std::string socket_name(const Address& address) { return address.to_string().substr(sizeof "unix:" - 1); }

}  // namespace

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + "'";
}

std::string netcat(const Address& address) {
  if (!address.is_ip()) return "nc -w1 -U " + shell_word(socket_name(address));
  const char* const loopback = address.family == Family::ipv4 ? "127.0.0.1" : "::1";
  return fmt::format("nc -w1 {} {}", address.is_wildcard() ? loopback : address.host(), address.port);
}

std::string curl(const Address& address, std::string_view path) {
  if (address.is_wildcard()) return fmt::format("curl http://localhost:{}{}", address.port, path);
  if (address.is_ip()) return fmt::format("curl http://{}{}", address.to_string(), path);
  if (address.path().starts_with('\0')) {
    return fmt::format("curl --abstract-unix-socket {} localhost{}", shell_word(address.path().substr(1)), path);
  }
  return fmt::format("curl --unix-socket {} localhost{}", shell_word(address.path()), path);
}

std::string openssl_client(const Address& address, std::string_view certificate) {
  return fmt::format("openssl s_client -brief -{} {} -CAfile {}", address.is_ip() ? "connect" : "unix",
                     shell_word(address.is_ip() ? address.to_string() : socket_name(address)), shell_word(certificate));
}

}  // namespace loopyard::cli
