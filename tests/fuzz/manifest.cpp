#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include <loopyard/manifest.hpp>

#include "target.hpp"

namespace fuzz {
namespace {

using namespace loopyard;

void check_address(std::string_view text) {
  std::optional<Address> address;
  try {
    address = Endpoint::parse(text).address;
  } catch (const Error&) {
    return;
  }
  require(!address || Address::parse(address->to_string()) == *address, "an address round-trips", text);
}

void check_complaint(std::string_view message, std::string_view text) {
  constexpr std::string_view source = "<manifest>";
  require(message.starts_with(source), "an error names the file", message);
  require(std::ranges::none_of(message, [](unsigned char byte) { return byte < ' '; }), "an error is a line", message);
  const std::string_view place = message.substr(source.size());
  if (place.starts_with(" is ")) return;  // of the whole file
  std::ptrdiff_t line = 0;
  std::from_chars(place.data() + 1, place.data() + place.size(), line);
  require(line >= 1 && line <= 1 + std::ranges::count(text, '\n'), "an error names a line of the file", message);
}

void check_accepted(const Manifest& manifest, std::string_view text) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  if (json.contains("own")) {
    require(nlohmann::json::parse(manifest.sections.at("own")) == json["own"], "a section keeps its value");
  }
  const Manifest again = Manifest::from_json(json.dump(), {"own"});
  require(
      again.plugin_paths == manifest.plugin_paths && again.groups.size() == manifest.groups.size() &&
          std::ranges::equal(again.servers, manifest.servers,
                             [](const auto& left, const auto& right) { return left.differences_from(right).empty(); }),
      "layout, comments and the order of keys change nothing");

  for (const GroupEntry& group : manifest.groups) {
    require(group.options.io_ratio >= 1 && group.options.io_ratio <= 100, "io_ratio is a percentage");
  }
  for (const ServerEntry& server : manifest.servers) {
    for (const std::string& name : {server.boss, server.workers}) {
      const auto group = std::ranges::find(manifest.groups, name, &GroupEntry::name);
      require(group != manifest.groups.end() && group->has_transport(), "a server's groups can serve", name);
    }
    check(server.channel_options);
    check_address(server.listen);
  }
}

/// Any exception but an `Error` escapes, and is a finding.
bool check_manifest(std::string_view text) {
  check_address(text);
  std::optional<Manifest> manifest;
  try {
    manifest = Manifest::from_json(text, {"own"});
  } catch (const Error& error) {
    check_complaint(error.what(), text);
    return false;
  }
  check_accepted(*manifest, text);
  return true;
}

}  // namespace

Target manifest_target() {
  return {"manifest",
          check_manifest,
          {R"({"$schema": "s", "plugin_paths": ["p"], /* note */ "own": [1.5e3, -0, null, "\u00e9", {"a": true}]})",
           R"({"groups": {"a": {"threads": 2, "transport": ["poll", {"name": "sim", "options": {"seed": 1}}],
"chooser": "hash", "io_ratio": 70, "cpus": [0, 1], "max_pending_tasks": 9, "rebuild_threshold": 0}}})",
           R"({"groups": {"a": {"transport": "none", "threads": 1, "select_strategy": "busy_wait"}, "b": {
"select_strategy": {"name": "adaptive", "options": {"spin_us": 5}},
"rejection_handler": {"name": "backoff", "options": {"retries": 2, "pause_ms": 3}}}}, "servers": [{"boss": "b"}]})",
           R"({"servers": [{"listen": "[::1]:0", "service": "http", "workers": "workers", "options": {"a": 1},
"proxy_protocol": true, "tls": {"certificate": "c", "key": "k", "client_ca": "a", "alpn": ["h"],
"handshake_timeout_ms": 1}}, {"listen": "unix:s"}]})",
           R"({"servers": [{"socket": {"backlog": 1, "listener_per_loop": false, "no_delay": true, "traffic_class": 8,
"low_water_mark": 1, "high_water_mark": 2, "max_queued_bytes": 3, "pause_when_backed_up": true,
"stall_timeout_ms": 0, "close_grace_ms": 1}}]})",
           R"({"admin": {"listen": "unix:a", "lame_duck_ms": 1}, "servers": [{"max_connections": 1}],
"limits": {"max_queued_bytes": 1048576, "max_blocked_time_ms": 0}})",
           "{\n\"grups\": {},\n}", "{\"own\": 1,\n\"own\": 2}", "127.0.0.1:80", "[fe80::1%1]:80", "unix:@name"},
          {"true", "null", "{}", "[]", "//", "/*", "*/", "\\u0000", "\\ud83d\\ude42", "1e999", "-1", "2147483648",
           "18446744073709551616", "\xef\xbb\xbf", "\"name\":", "\"options\":", "\"none\"", "unix:", "\"groups\":"}};
}

}  // namespace fuzz
