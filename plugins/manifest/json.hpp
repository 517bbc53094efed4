#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <loopyard/plugin_choice.hpp>

namespace loopyard::host {

inline constexpr std::size_t largest_json = 1024 * 1024;
inline constexpr std::size_t deepest_json = 64;

/// A JSON value that remembers its line and the order of its members, as `nlohmann::json` does not.
struct Json {
  enum class Type : std::uint8_t { null, boolean, number, string, array, object };

  /// Takes comments and a byte-order mark; refuses repeated keys and what is past the limits above.
  /// Throws `Error`, starting with `source` and the line.
  [[nodiscard]] static Json parse(std::string_view text, std::string_view source);

  /// Compact, with keys in order, so that equal values have equal texts.
  [[nodiscard]] std::string canonical() const;

  Type type = Type::null;
  std::size_t line = 1;
  std::string key{};   ///< Of a member of an object.
  std::string text{};  ///< A string's characters, or another scalar as JSON writes it.
  double number = 0;
  std::vector<Json> children{};
};

/// The options of `choice` in canonical form. Throws `Error` unless they are a JSON object.
[[nodiscard]] std::string canonical_options(const PluginChoice& choice);

}  // namespace loopyard::host
