#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace loopyard {

enum class Family : std::uint8_t { none, ipv4, ipv6, unix_domain };

/// Where a socket is. A plain value that crosses the plugin boundary; bytes that it does not use are zero.
struct Address {
  Family family = Family::none;
  std::uint8_t path_size =
      0;  ///< Unix-domain only. Zero is an unnamed socket; a path that starts with NUL is abstract.
  std::uint16_t port = 0;
  std::uint32_t scope = 0;                ///< The interface of a link-local IPv6 address.
  std::array<std::uint8_t, 108> bytes{};  ///< 4 or 16 bytes in network order, or the path.

  [[nodiscard]] bool is_ip() const noexcept { return family == Family::ipv4 || family == Family::ipv6; }

  /// True of `0.0.0.0` and `[::]`.
  [[nodiscard]] bool is_wildcard() const noexcept { return is_ip() && bytes == decltype(bytes){}; }

  [[nodiscard]] std::string_view path() const noexcept {
    return {reinterpret_cast<const char*>(bytes.data()), path_size};
  }

  friend bool operator==(const Address&, const Address&) = default;

  // The rest is in the library, so plugins cannot call it.

  /// Reads `127.0.0.1:80`, `[::1]:80`, `unix:/path` or `unix:@abstract`. Throws `Error`, saying what is wrong.
  [[nodiscard]] static Address parse(std::string_view text);

  /// The form that `parse` reads.
  [[nodiscard]] std::string to_string() const;

  /// The numeric host alone, without brackets or port.
  [[nodiscard]] std::string host() const;
};

/// An address, or a host name and port that are still to be looked up.
struct Endpoint {
  std::optional<Address> address;
  std::string host;
  std::uint16_t port = 0;

  /// Reads what `Address::parse` does, and `name:port`. Throws `Error`, saying what is wrong.
  [[nodiscard]] static Endpoint parse(std::string_view text);
};

}  // namespace loopyard
