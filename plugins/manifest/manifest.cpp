#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>

#include <loopyard/manifest.hpp>

#include "file.hpp"
#include "manifest/entries.hpp"

namespace loopyard {
namespace {

using host::Json;
using host::Node;

host::Names top_level_keys(const std::vector<std::string>& sections) {
  host::Names keys{"groups", "servers", "plugin_paths", "$schema"};
  for (const std::string& section : sections) {
    if (std::ranges::find(keys, section) != keys.end()) {
      throw Error(fmt::format("the section {} is taken already; choose another key", host::quote(section)));
    }
    keys.push_back(section);
  }
  return keys;
}

std::vector<Node> limited(const Node& parent, std::vector<Node> entries) {
  constexpr std::size_t most_entries = 1024;
  if (entries.size() > most_entries)
    parent.fail(fmt::format("has more than {} entries, which is the limit", most_entries));
  return entries;
}

Manifest read(std::string_view text, std::string source, const std::filesystem::path& folder,
              const std::vector<std::string>& sections) {
  Manifest manifest{.source = std::move(source)};
  const Json document = Json::parse(text, manifest.source);
  const Node root(document, manifest.source);
  root.allow_keys(top_level_keys(sections));

  if (const auto schema = root.find("$schema")) static_cast<void>(schema->text("the path or address of a schema"));
  if (const auto paths = root.find("plugin_paths")) {
    for (const Node& path : limited(*paths, paths->elements()))
      manifest.plugin_paths.push_back(folder / path.text("a folder's path"));
  }
  const auto servers = root.find("servers");
  if (const auto groups = root.find("groups")) {
    for (const Node& group : limited(*groups, groups->members())) manifest.groups.push_back(host::read_group(group));
  } else if (servers) {
    manifest.groups.push_back({.name = "workers", .place = manifest.source + ": groups.workers"});
  }
  if (servers) {
    for (const Node& server : limited(*servers, servers->elements())) {
      manifest.servers.push_back(host::read_server(server, manifest.groups, folder));
    }
  }
  for (const std::string& key : sections) {
    if (const auto section = root.find(key)) manifest.sections[key] = section->json().canonical();
  }
  return manifest;
}

}  // namespace

Manifest Manifest::from_file(const std::filesystem::path& file, const std::vector<std::string>& sections) {
  const host::Descriptor source(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source) host::throw_errno("read the manifest", file);
  const std::string text = host::read_up_to(source, host::largest_json, file);
  return read(text, file, std::filesystem::absolute(file).parent_path(), sections);
}

Manifest Manifest::from_json(std::string_view text, const std::vector<std::string>& sections) {
  std::error_code deleted;
  return read(text, "<manifest>", std::filesystem::current_path(deleted), sections);
}

}  // namespace loopyard
