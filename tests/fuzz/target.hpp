#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

using namespace std::string_literals;

/// A reader of outside bytes, with the properties that must hold for every input.
struct Target {
  std::string name;

  /// Throws if a property fails. Returns whether the reader accepted anything.
  bool (*check)(std::string_view input);

  std::vector<std::string> seeds;
  std::vector<std::string> dictionary;
};

Target length_field_target();
Target delimited_target();
Target proxy_protocol_target();
Target http_target();
Target websocket_target();
Target plugin_file_target();
Target manifest_target();

inline std::vector<Target> targets() {
  return {
      length_field_target(), delimited_target(), proxy_protocol_target(), http_target(),
#if LOOPYARD_HAS_WEBSOCKET
      websocket_target(),
#endif
#ifndef __APPLE__
      plugin_file_target(),
#endif
      manifest_target(),
  };
}

/// With `\xNN` for what cannot stand in a terminal or in libFuzzer's dictionary.
inline std::string escaped(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const char letter : bytes) {
    const auto byte = static_cast<std::uint8_t>(letter);
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
      text += letter;
    } else {
      text += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  return text;
}

/// Never call it in a handler, whose pipeline would catch the throw.
inline void require(bool holds, std::string_view property, std::string_view detail = {}) {
  if (!holds) throw std::logic_error("broken: " + std::string(property) + ": " + escaped(detail));
}

/// Takes up to `count` bytes from the front of `rest`.
inline std::string_view take(std::string_view& rest, std::size_t count) {
  const std::string_view front = rest.substr(0, count);
  rest.remove_prefix(front.size());
  return front;
}

inline std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

inline std::string to_big_endian(std::uint64_t value, std::size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

}  // namespace fuzz
