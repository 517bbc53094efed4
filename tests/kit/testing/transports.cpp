#include <dlfcn.h>

#include <algorithm>
#include <map>

#include <loopyard/engine.hpp>
#include <loopyard/testing/transports.hpp>

namespace loopyard::testing {

namespace {

struct Catalogue {
  Catalogue() {
    for (const std::string& name : names) obstacles[name] = "its plugin is not installed";
    survey();
    const std::filesystem::path stand_ins = library_folder() / "loopyard-testing";
    if (!obstacles["kqueue"].empty() && std::filesystem::is_directory(stand_ins)) {
      paths.push_back(stand_ins);
      survey();
    }
  }

  void survey() {
    for (const PluginInfo& plugin : Engine({.plugin_paths = paths}).plugins()) {
      if (plugin.kind != PluginKind::transport) continue;
      if (!obstacles.contains(plugin.name)) names.push_back(plugin.name);
      obstacles[plugin.name] = plugin.why_not;
    }
  }

  static std::filesystem::path library_folder() {
    // The address of a function could be that of a stub in the program. This text is in the library itself.
    Dl_info library{};
    if (::dladdr(to_string(SocketOption::no_delay), &library) == 0) throw Error("cannot find libloopyard's own file");
    return std::filesystem::canonical(library.dli_fname).parent_path();
  }

  std::vector<std::string> names{"epoll", "io_uring", "kqueue", "poll", "sim"};
  std::map<std::string, std::string, std::less<>> obstacles;
  std::vector<std::filesystem::path> paths;
};

const Catalogue& catalogue() {
  static const Catalogue found;
  return found;
}

}  // namespace

const std::vector<std::string>& all_transports() { return catalogue().names; }

std::vector<std::string> system_transports() {
  std::vector<std::string> names = all_transports();
  std::erase(names, "sim");
  return names;
}

std::vector<std::string> usable_system_transports() {
  std::vector<std::string> names = system_transports();
  std::erase_if(names, [](const std::string& name) { return !why_unusable(name).empty(); });
  return names;
}

std::string why_unusable(std::string_view transport) {
  const auto found = catalogue().obstacles.find(transport);
  return found == catalogue().obstacles.end() ? "" : found->second;
}

const std::vector<std::filesystem::path>& plugin_paths() { return catalogue().paths; }

}  // namespace loopyard::testing
