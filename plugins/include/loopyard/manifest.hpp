#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <loopyard/bootstrap.hpp>
#include <loopyard/channel_options.hpp>
#include <loopyard/group_options.hpp>

namespace loopyard {

class Engine;

/// A member of a manifest's `groups`.
struct GroupEntry {
  [[nodiscard]] bool has_transport() const noexcept {
    return options.transport.candidates.empty() || options.transport.candidates.front().name != no_transport;
  }

  std::string name;
  std::string place;  ///< For messages, as in `engine.json:3: groups.workers`.
  GroupOptions options{};

  /// The policies of `options` in words, with their values, since functions can be neither shown nor compared.
  std::string select_strategy = "block";
  std::string rejection_handler = "reject";
};

/// A server's `tls`. None of its files has been read.
struct TlsEntry {
  std::filesystem::path certificate{};
  std::filesystem::path key{};
  std::filesystem::path client_ca{};  ///< Empty if clients need no certificate.
  std::vector<std::string> alpn{};
  Duration handshake_timeout = std::chrono::seconds(10);
};

/// An element of a manifest's `servers`. Its service, with its options, `tls` and `proxy_protocol`, describe a
/// pipeline, and making that is up to the program.
struct ServerEntry {
  /// Has this server's groups, limit and `socket` settings. Give it a pipeline, and bind it to `listen`.
  [[nodiscard]] ServerBootstrap bootstrap(const Engine& engine) const;

  /// The keys whose values differ. What is inside `tls` is left out, since a running server can take that on.
  [[nodiscard]] std::vector<std::string> differences_from(const ServerEntry& other) const;

  std::string place;
  std::string listen = "127.0.0.1:7000";
  std::string service = "echo";
  std::string options = "{}";  ///< A JSON object, which `PluginOptions` can read.
  std::string boss{};
  std::string workers{};
  std::optional<TlsEntry> tls{};
  bool proxy_protocol = false;

  std::string socket = "{}";  ///< The JSON object that the rest comes from.
  ChannelOptions channel_options{};
  std::map<SocketOption, int> socket_options{};
  int backlog = 0;  ///< Zero is the system's largest.
  bool listener_per_loop = false;

  std::optional<std::size_t> max_connections{};  ///< Empty is `ServerBootstrap`'s default, and zero is no limit.
};

/// A manifest's `admin`. Running it is up to the program; see <loopyard/admin.hpp>.
struct AdminEntry {
  std::string place;
  std::string listen = "127.0.0.1:7001";

  /// How long servers go on accepting once `/readyz` fails, so that a load balancer has turned away before they stop.
  Duration lame_duck = std::chrono::seconds(5);
};

/// A manifest's `limits`. One that is not given is left to the program's `EngineLimits`.
struct LimitsEntry {
  std::optional<std::size_t> max_queued_bytes{};
  std::optional<Duration> max_blocked_time{};
};

/// A manifest that has been read and checked, with its defaults filled in. Reading one loads no plugin.
struct Manifest {
  /// Each throws `Error`, naming the file, the place and what would be right. `sections` are the top-level keys that
  /// belong to the program, which may include `admin` and `limits`. Relative paths start at the file's folder, or for
  /// a text at the working directory.
  [[nodiscard]] static Manifest from_file(const std::filesystem::path& file,
                                          const std::vector<std::string>& sections = {});
  [[nodiscard]] static Manifest from_json(std::string_view text, const std::vector<std::string>& sections = {});

  std::string source;  ///< The file's name, for messages.
  std::vector<std::filesystem::path> plugin_paths{};
  std::vector<GroupEntry> groups{};
  std::vector<ServerEntry> servers{};
  std::map<std::string, std::string> sections{};  ///< Each as JSON text.
  std::optional<AdminEntry> admin{};
  LimitsEntry limits{};
};

}  // namespace loopyard
