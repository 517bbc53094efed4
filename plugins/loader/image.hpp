#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace loopyard::host {

/// The one symbol that a plugin exports.
inline constexpr const char* descriptor_symbol = "loopyard_plugin";

/// A plugin file's bytes as they were at one moment. What is checked is therefore exactly what is loaded.
struct Image {
  /// Throws `Error` for a file that others could tamper with, or that the system's loader would choke on.
  /// It runs none of the file's code.
  [[nodiscard]] static Image read(const std::filesystem::path& file);

  std::filesystem::path file;
  std::string bytes;

  /// Tells a changed file, which its times cannot: they are too coarse, and copying can preserve them.
  std::size_t digest = 0;
};

}  // namespace loopyard::host
