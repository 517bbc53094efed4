#include <fcntl.h>

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include <loopyard/manifest.hpp>

#include "file.hpp"
#include "manifest/entries.hpp"

namespace loopyard {
namespace {

using host::Json;
using host::Node;

bool is_claimed(const std::vector<std::string>& sections, std::string_view key) {
  return std::ranges::find(sections, key) != sections.end();
}

host::Names top_level_keys(const std::vector<std::string>& sections) {
  host::Names keys{"groups", "servers", "plugin_paths", "$schema"};
  for (const std::string& section : sections) {
    if (std::ranges::find(keys, section) != keys.end()) {
      throw Error(fmt::format("the section {} is taken already; choose another key", host::quote(section)));
    }
    keys.push_back(section);
  }
  // A program may have its own use for these words.
  for (const char* key : {"limits", "admin"}) {
    if (!is_claimed(sections, key)) keys.emplace_back(key);
  }
  return keys;
}

std::vector<Node> limited(const Node& parent, std::vector<Node> entries) {
  constexpr std::size_t most_entries = 1024;
  if (entries.size() > most_entries) {
    parent.fail(fmt::format("has more than {} entries, which is the limit", most_entries));
  }
  return entries;
}

LimitsEntry read_limits(const Node& node) {
  // Past 2^53, JSON's numbers are not exact.
  constexpr auto most_bytes = static_cast<std::size_t>(std::min<std::uint64_t>(SIZE_MAX, (1ULL << 53) - 1));
  node.allow_keys({"max_queued_bytes", "max_blocked_time_ms"});
  LimitsEntry limits{.max_blocked_time = node.milliseconds("max_blocked_time_ms")};
  if (const auto bytes = node.find("max_queued_bytes")) {
    limits.max_queued_bytes = bytes->integer<std::size_t>(0, most_bytes);
    if (*limits.max_queued_bytes != 0 && *limits.max_queued_bytes < 1 << 20) {
      bytes->fail("counts bytes, and must be at least 1048576, or 0 for no limit");
    }
  }
  return limits;
}

Manifest read(std::string_view text, std::string source, const std::filesystem::path& folder,
              const std::vector<std::string>& sections) {
  Manifest manifest{.source = std::move(source)};
  const Json document = Json::parse(text, manifest.source);
  const Node root(document, manifest.source);
  root.allow_keys(top_level_keys(sections));

  if (const auto schema = root.find("$schema")) static_cast<void>(schema->text("the path or address of a schema"));
  if (const auto paths = root.find("plugin_paths")) {
    for (const Node& path : limited(*paths, paths->elements())) {
      manifest.plugin_paths.push_back(folder / path.text("a folder's path"));
    }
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
  const auto unclaimed = [&](std::string_view key) {
    return is_claimed(sections, key) ? std::nullopt : root.find(key);
  };
  if (const auto limits = unclaimed("limits")) manifest.limits = read_limits(*limits);
  if (const auto admin = unclaimed("admin")) manifest.admin = host::read_admin(*admin, folder);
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
