#include <algorithm>

#include <nlohmann/json.hpp>

#include <loopyard/engine.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace loopyard::cli {
namespace {

void print_json(const std::vector<PluginInfo>& plugins) {
  nlohmann::json list = nlohmann::json::array();
  for (const PluginInfo& plugin : plugins) {
    list.push_back({{"kind", to_string(plugin.kind)},
                    {"name", plugin.name},
                    {"file", plugin.file.string()},
                    {"usable", plugin.usable},
                    {"why_not", plugin.why_not}});
  }
  // A path need not be UTF-8.
  say("{}", list.dump(2, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace));
}

void print_table(const std::vector<PluginInfo>& plugins) {
  std::size_t name_width = 4;
  for (const PluginInfo& plugin : plugins) name_width = std::max(name_width, plugin.name.size());
  const auto row = [&](std::string_view kind, std::string_view name, std::string_view usable, std::string_view rest) {
    say("{:9}  {:{}}  {:6}  {}", kind, name, name_width, usable, rest);
  };
  row("KIND", "NAME", "USABLE", "FILE");
  for (const PluginInfo& plugin : plugins) {
    row(to_string(plugin.kind), plugin.name, plugin.usable ? "yes" : "no", plugin.file.string());
    if (!plugin.usable) row("", "", "", plugin.why_not);
  }
}

}  // namespace

int list_plugins(const std::vector<std::filesystem::path>& folders, bool as_json) {
  const std::vector<PluginInfo> plugins = Engine({.plugin_paths = folders}).plugins();
  (as_json ? print_json : print_table)(plugins);
  return 0;
}

}  // namespace loopyard::cli
