#include "loader/registry.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "manifest/json.hpp"
#include "wording.hpp"

namespace loopyard::host {
namespace {

/// Why a transport that comes with Loopyard may be missing from a build.
std::string_view why_not_built(std::string_view transport) {
#ifdef __linux__
  if (transport == "kqueue") return "Linux has no kqueue of its own: install libkqueue and rebuild Loopyard";
  if (transport == "io_uring") return "It needs liburing: install liburing-dev and rebuild Loopyard";
#else
  if (transport == "epoll" || transport == "io_uring") return "Only Linux has it; use kqueue";
#endif
  return {};
}

}  // namespace

Registry::Registry(const Folders& folders, std::shared_ptr<Log> log) : log_(std::move(log)) {
  for (const auto& folder : folders) {
    if (folder.empty()) throw Error("plugin_paths has an empty path; name a folder, or leave it out");
    own_folders_.push_back(std::filesystem::absolute(folder));
  }
  own_folders_.push_back(bundled_folder());
  for (const detail::LinkedPlugin* linked = detail::LinkedPlugin::first; linked != nullptr; linked = linked->next) {
    add(linked->descriptor);
  }
}

Folders Registry::search_first(Folders folders) {
  const std::lock_guard lock(mutex_);
  return std::exchange(first_folders_, std::move(folders));
}

Folders Registry::folders() const {
  Folders all;
  if (!loads_files) return all;
  for (const Folders* some : {&first_folders_, &own_folders_}) {
    for (const auto& folder : *some) {
      if (std::ranges::find(all, folder) == all.end()) all.push_back(folder);
    }
  }
  return all;
}

void Registry::add(const PluginDescriptor& descriptor) {
  const auto plugin = std::make_shared<const Plugin>(descriptor);
  if (plugin->kind() == PluginKind::transport && plugin->name() == no_transport) {
    throw Error(fmt::format("{} means no transport; give this one another name", quote(no_transport)));
  }
  const std::lock_guard lock(mutex_);
  if (!in_program_.emplace(std::pair(plugin->kind(), plugin->name()), plugin).second) {
    throw Error(fmt::format("the program has already added a {} called {}; give this one another name",
                            to_string(plugin->kind()), quote(plugin->name())));
  }
}

std::shared_ptr<const Plugin> Registry::find(PluginKind kind, const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto added = in_program_.find({kind, name}); added != in_program_.end()) return added->second;
  const auto file = find_plugin_file(folders(), kind, name);
  if (!file) throw_unknown(kind, name);
  return load({kind, name, *file});
}

std::shared_ptr<const Plugin> Registry::load(const PluginFile& file) {
  auto plugin = loaded_[file.path].lock();
  if constexpr (loads_files) {
    const Image image = Image::read(file.path);
    if (plugin && plugin->is_from(image)) return plugin;
    plugin = Plugin::load(image, log_);
  } else {
    throw_unknown(file.kind, file.name);
  }
  if (plugin->kind() != file.kind || plugin->name() != file.name) {
    throw Error(fmt::format("{} holds the {} {}, not the {} {}; rename it to {}, or change the name in its source",
                            file.path.string(), to_string(plugin->kind()), quote(plugin->name()), to_string(file.kind),
                            quote(file.name), file_name_of(plugin->kind(), plugin->name())));
  }
  loaded_[file.path] = plugin;
  log_->write(LogLevel::info, fmt::format("loaded {}", file.path.string()));
  return plugin;
}

void Registry::throw_unknown(PluginKind kind, const std::string& name) const {
  std::set<std::pair<PluginKind, std::string>> known;
  for (const auto& added : in_program_) known.insert(added.first);
  for (const PluginFile& file : list_plugin_files(folders())) known.emplace(file.kind, file.name);

  Names names;
  for (const auto& plugin : known) {
    if (plugin.first == kind) names.push_back(plugin.second);
  }
  std::string hint = did_you_mean(name, names);
  const PluginKind other = kind == PluginKind::transport ? PluginKind::chooser : PluginKind::transport;
  if (known.contains({other, name})) {
    hint = fmt::format(": that is a {}", to_string(other));
  } else if (loads_files && kind == PluginKind::transport && !why_not_built(name).empty()) {
    hint = fmt::format(". {}", why_not_built(name));
  } else if (loads_files && name.find_first_of("/.") != std::string::npos) {
    hint = ": give a plugin's name here, and its folder in plugin_paths";
  }
  const std::string missing = fmt::format("there is no {} called {}{}", to_string(kind), quote(name), hint);
  if (loads_files) {
    const std::string remedy = hint.empty() && is_plugin_name(name)
                                   ? fmt::format(". Add the folder of {} to plugin_paths", file_name_of(kind, name))
                                   : "";
    throw Error(fmt::format("{}. Searched {}, and found {}{}", missing, describe(folders()), listed(names), remedy));
  }
  throw Error(
      fmt::format("{}. This program is static and loads no plugin files. It has {}; to link another, name it in "
                  "CMake's loopyard_link_plugins",
                  missing, listed(names)));
}

std::shared_ptr<TransportProvider> Registry::running_simulator(const PluginChoice& choice) const {
  for (const Provider& known : providers_) {
    auto instance = known.choice.name == choice.name ? known.instance.lock() : nullptr;
    if (!instance || instance->simulator() == nullptr) continue;
    if (choice == known.choice || choice.options == "{}") return instance;
    throw Error(fmt::format(
        "transport {} already runs with the options {}, and an engine has one simulated network; give options to the "
        "first group that uses it and none to the others",
        quote(choice.name), known.choice.options));
  }
  return nullptr;
}

std::shared_ptr<TransportProvider> Registry::provider(const PluginChoice& choice) {
  const PluginChoice wanted(choice.name.empty() ? default_transport : choice.name, canonical_options(choice));
  const std::lock_guard lock(mutex_);
  std::erase_if(providers_, [](const Provider& known) { return known.instance.expired(); });
  if (auto simulator = running_simulator(wanted)) return simulator;

  const auto plugin = find(PluginKind::transport, wanted.name);
  for (const Provider& known : providers_) {
    if (known.choice != wanted || known.code.lock() != plugin) continue;
    if (auto instance = known.instance.lock()) return instance;
  }
  auto instance = plugin->make_provider(wanted.options, log_);
  providers_.push_back({wanted, plugin, instance});
  return instance;
}

std::vector<PluginInfo> Registry::survey() {
  const std::lock_guard lock(mutex_);
  std::vector<PluginInfo> infos;
  const auto report = [&](PluginKind kind, const std::string& name, const std::filesystem::path& file,
                          const std::optional<std::string>& obstacle) {
    const auto order = [](const PluginInfo& info) { return std::tie(info.kind, info.name); };
    infos.insert(std::ranges::upper_bound(infos, std::tie(kind, name), std::less(), order),
                 {kind, name, file, !obstacle, obstacle.value_or("")});
  };
  for (const auto& added : in_program_) report(added.first.first, added.first.second, {}, added.second->obstacle());
  for (const PluginFile& file : list_plugin_files(folders())) {
    const auto earlier = std::ranges::find_if(
        infos, [&](const PluginInfo& info) { return info.kind == file.kind && info.name == file.name; });
    std::optional<std::string> obstacle;
    if (earlier != infos.end()) {
      obstacle = "hidden by " + (earlier->file.empty() ? "a class in the program" : earlier->file.string());
    } else {
      try {
        obstacle = load(file)->obstacle();
      } catch (const Error& error) {
        obstacle = error.what();
      }
    }
    report(file.kind, file.name, file.path, obstacle);
  }
  return infos;
}

}  // namespace loopyard::host
