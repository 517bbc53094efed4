#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <loopyard/plugin.hpp>

namespace loopyard::host {

using Folders = std::vector<std::filesystem::path>;

/// A static Loopyard searches no folder, and has none of the code that loads a file.
#ifdef LOOPYARD_STATIC
inline constexpr bool loads_files = false;
#else
inline constexpr bool loads_files = true;
#endif

/// `loopyard/` beside the library, wherever that was installed or moved to.
[[nodiscard]] const std::filesystem::path& bundled_folder();

struct PluginFile {
  PluginKind kind;
  std::string name;
  std::filesystem::path path;
};

/// The first file with the plugin's name, usable or not: a broken plugin must not silently give way to another.
[[nodiscard]] std::optional<std::filesystem::path> find_plugin_file(const Folders& folders, PluginKind kind,
                                                                    std::string_view name);

/// Every file named like a plugin, folder by folder. None is opened.
[[nodiscard]] std::vector<PluginFile> list_plugin_files(const Folders& folders);

/// Each folder, and what is wrong with any that cannot be listed.
[[nodiscard]] std::string describe(const Folders& folders);

}  // namespace loopyard::host
