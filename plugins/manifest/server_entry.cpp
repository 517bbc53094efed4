#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include <loopyard/engine.hpp>

#include "manifest/entries.hpp"

namespace loopyard {
namespace host {
namespace {

constexpr int largest_int = std::numeric_limits<int>::max();

struct SocketKey {
  const char* key;
  SocketOption option;
  int min = 0;
  int max = 1;  ///< 1 marks a switch.
};

constexpr std::array socket_keys{
    SocketKey{"no_delay", SocketOption::no_delay},
    SocketKey{"keep_alive", SocketOption::keep_alive},
    SocketKey{"keep_alive_idle_seconds", SocketOption::keep_alive_idle_seconds, 1, 32'767},
    SocketKey{"keep_alive_interval_seconds", SocketOption::keep_alive_interval_seconds, 1, 32'767},
    SocketKey{"keep_alive_probes", SocketOption::keep_alive_probes, 1, 127},
    SocketKey{"reuse_address", SocketOption::reuse_address},
    SocketKey{"reuse_port", SocketOption::reuse_port},
    SocketKey{"send_buffer_bytes", SocketOption::send_buffer_bytes, 1, largest_int},
    SocketKey{"receive_buffer_bytes", SocketOption::receive_buffer_bytes, 1, largest_int},
    SocketKey{"ipv6_only", SocketOption::ipv6_only},
    SocketKey{"traffic_class", SocketOption::traffic_class, 0, 255},
};

void read_channel_options(const Node& node, ChannelOptions& options) {
  node.read("high_water_mark", options.high_water_mark, 1, largest_int);
  options.low_water_mark = options.high_water_mark / 2;
  node.read("low_water_mark", options.low_water_mark, 0, static_cast<std::int64_t>(options.high_water_mark));
  node.read("max_queued_bytes", options.max_queued_bytes, 1, largest_int);
  if (const auto pause = node.find("pause_when_backed_up")) options.pause_when_backed_up = pause->boolean();
  options.stall_timeout = node.milliseconds("stall_timeout_ms").value_or(options.stall_timeout);
  options.close_grace = node.milliseconds("close_grace_ms").value_or(options.close_grace);
  try {
    check(options);
  } catch (const std::invalid_argument& error) {
    node.fail(fmt::format("is impossible: {}", error.what()));
  }
}

void read_socket(const Node& node, ServerEntry& server) {
  Names keys{"backlog",          "listener_per_loop",    "low_water_mark",   "high_water_mark",
             "max_queued_bytes", "pause_when_backed_up", "stall_timeout_ms", "close_grace_ms"};
  for (const SocketKey& known : socket_keys) keys.emplace_back(known.key);
  node.allow_keys(keys);

  server.socket = node.object_text();
  node.read("backlog", server.backlog, 1, largest_int);
  if (const auto per_loop = node.find("listener_per_loop")) server.listener_per_loop = per_loop->boolean();
  for (const SocketKey& known : socket_keys) {
    if (const auto value = node.find(known.key)) {
      server.socket_options[known.option] = known.max == 1 ? value->boolean() : value->integer(known.min, known.max);
    }
  }
  read_channel_options(node, server.channel_options);
}

std::string read_listen(const Node& node, const std::filesystem::path& folder) {
  constexpr std::string_view scheme = "unix:";
  constexpr std::string_view wanted = R"(an address such as "127.0.0.1:7000")";
  std::string address = node.text(wanted);
  if (has_control_character(address)) node.must_be(wanted);
  if (address.starts_with(scheme) && address.size() > scheme.size() && address[scheme.size()] != '@') {
    address = fmt::format("{}{}", scheme, (folder / address.substr(scheme.size())).string());
  }
  try {
    static_cast<void>(Endpoint::parse(address));
  } catch (const Error& error) {
    node.fail(fmt::format("is wrong: {}", error.what()));
  }
  return address;
}

TlsEntry read_tls(const Node& node, const std::filesystem::path& folder) {
  node.allow_keys({"certificate", "key", "client_ca", "alpn", "handshake_timeout_ms"});
  TlsEntry tls;
  tls.handshake_timeout = node.milliseconds("handshake_timeout_ms").value_or(tls.handshake_timeout);
  if (const auto alpn = node.find("alpn")) {
    for (const Node& name : alpn->elements()) {
      tls.alpn.push_back(name.text(R"(a protocol's name, such as "http/1.1")"));
      if (tls.alpn.back().size() > 255) name.must_be("a name of at most 255 bytes");
    }
  }
  const auto read_path = [&](std::string_view key) {
    const auto path = node.find(key);
    return path ? folder / path->text("the path of a PEM file") : std::filesystem::path();
  };
  tls.certificate = read_path("certificate");
  tls.key = read_path("key");
  tls.client_ca = read_path("client_ca");
  if (tls.certificate.empty() || tls.key.empty()) node.fail(R"(needs "certificate" and "key", the paths of PEM files)");
  return tls;
}

/// The group that `key` names, or else `fallback`.
std::string read_group_name(const Node& server, std::string_view key, const std::string& fallback,
                            const Names& usable) {
  if (const auto name = server.find(key)) {
    static_cast<void>(name->text(R"(the name of a group, whose "threads" gives the number of loops)"));
    return name->one_of(usable);
  }
  if (std::ranges::find(usable, fallback) != usable.end()) return fallback;
  server.fail(fmt::format("needs {} to name one of the groups {}", quote(key), listed(usable)));
}

}  // namespace

ServerEntry read_server(const Node& node, const std::vector<GroupEntry>& groups, const std::filesystem::path& folder) {
  node.allow_keys(
      {"listen", "service", "boss", "workers", "options", "socket", "tls", "proxy_protocol", "max_connections"});
  ServerEntry server{.place = node.place()};
  if (const auto listen = node.find("listen")) server.listen = read_listen(*listen, folder);
  if (const auto service = node.find("service")) server.service = service->text("a service's name");
  if (const auto options = node.find("options")) server.options = options->object_text();
  if (const auto socket = node.find("socket")) read_socket(*socket, server);
  if (const auto tls = node.find("tls")) server.tls = read_tls(*tls, folder);
  if (const auto proxied = node.find("proxy_protocol")) server.proxy_protocol = proxied->boolean();
  if (const auto most = node.find("max_connections")) {
    server.max_connections = most->integer<std::size_t>(0, largest_int);
  }

  Names usable;
  for (const GroupEntry& group : groups) {
    if (group.has_transport()) usable.push_back(group.name);
  }
  if (usable.empty()) node.fail(R"(needs a group that has a transport; add one to "groups")");
  server.workers = read_group_name(node, "workers", usable.size() == 1 ? usable.front() : "workers", usable);
  server.boss = read_group_name(node, "boss", server.workers, usable);
  return server;
}

AdminEntry read_admin(const Node& node, const std::filesystem::path& folder) {
  node.allow_keys({"listen", "lame_duck_ms"});
  AdminEntry admin{.place = node.place()};
  if (const auto listen = node.find("listen")) admin.listen = read_listen(*listen, folder);
  admin.lame_duck = node.milliseconds("lame_duck_ms").value_or(admin.lame_duck);
  return admin;
}

}  // namespace host

ServerBootstrap ServerEntry::bootstrap(const Engine& engine) const {
  ServerBootstrap result(engine.group(boss), engine.group(workers));
  result.child_options(channel_options).listener_per_loop(listener_per_loop);
  if (backlog > 0) result.backlog(backlog);
  if (max_connections) result.max_connections(*max_connections);
  for (const auto& option : socket_options) result.option(option.first, option.second);
  return result;
}

std::vector<std::string> ServerEntry::differences_from(const ServerEntry& other) const {
  std::vector<std::string> keys;
  if (listen != other.listen) keys.emplace_back("listen");
  if (service != other.service) keys.emplace_back("service");
  if (boss != other.boss) keys.emplace_back("boss");
  if (workers != other.workers) keys.emplace_back("workers");
  if (options != other.options) keys.emplace_back("options");
  if (socket != other.socket) keys.emplace_back("socket");
  if (tls.has_value() != other.tls.has_value()) keys.emplace_back("tls");
  if (proxy_protocol != other.proxy_protocol) keys.emplace_back("proxy_protocol");
  if (max_connections != other.max_connections) keys.emplace_back("max_connections");
  return keys;
}

}  // namespace loopyard
