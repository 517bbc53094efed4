#include "loader/search.hpp"

#include <dlfcn.h>

#include <fmt/format.h>

#include "loader/plugin.hpp"
#include "wording.hpp"

namespace loopyard::host {
namespace {

std::filesystem::path locate_bundled_folder() {
  if (!loads_files) return {};
  Dl_info library{};
  ::dladdr(reinterpret_cast<const void*>(&locate_bundled_folder), &library);
  std::error_code gone;
  const auto file = std::filesystem::canonical(library.dli_fname, gone);
  return (gone ? std::filesystem::absolute(library.dli_fname, gone) : file).parent_path() / "loopyard";
}

// The library's own name may be relative, so it is resolved before the program can change its directory.
[[maybe_unused]] const std::filesystem::path& located_at_start = bundled_folder();

}  // namespace

const std::filesystem::path& bundled_folder() {
  static const std::filesystem::path folder = locate_bundled_folder();
  return folder;
}

std::optional<std::filesystem::path> find_plugin_file(const Folders& folders, PluginKind kind, std::string_view name) {
  if (!is_plugin_name(name)) return std::nullopt;
  for (const auto& folder : folders) {
    auto file = folder / file_name_of(kind, name);
    std::error_code absent;
    if (std::filesystem::exists(std::filesystem::symlink_status(file, absent))) return file;
  }
  return std::nullopt;
}

std::vector<PluginFile> list_plugin_files(const Folders& folders) {
  std::vector<PluginFile> files;
  for (const auto& folder : folders) {
    std::error_code unlisted;
    for (const auto& entry : std::filesystem::directory_iterator(folder, unlisted)) {
      const std::string stem = entry.path().stem();
      const std::string name = stem.substr(stem.find('-') + 1);
      for (const PluginKind kind : {PluginKind::transport, PluginKind::chooser}) {
        if (entry.path().filename() == file_name_of(kind, name)) files.push_back({kind, name, entry.path()});
      }
    }
  }
  return files;
}

std::string describe(const Folders& folders) {
  Names names;
  for (const auto& folder : folders) {
    std::error_code unlisted;
    const std::filesystem::directory_iterator attempt(folder, unlisted);
    names.push_back(unlisted ? fmt::format("{} ({})", folder.string(), unlisted.message()) : folder.string());
  }
  return listed(names);
}

}  // namespace loopyard::host
