#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include <loopyard/engine_limits.hpp>
#include <loopyard/event_loop_group.hpp>
#include <loopyard/group_options.hpp>
#include <loopyard/log.hpp>
#include <loopyard/plugin.hpp>

namespace loopyard {

class PluginSource;
struct Manifest;

/// Takes one line with no ending. It is called on any thread, one call at a time, and never after `~Engine`.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;

struct EngineOptions {
  /// Searched in order: after a manifest's `plugin_paths`, and before the folder beside the library.
  std::vector<std::filesystem::path> plugin_paths{};

  /// Empty writes to standard error.
  LogSink log_sink{};
  LogLevel log_level = LogLevel::warning;

  /// The top-level keys of a manifest that belong to the program. See `Engine::section`.
  std::vector<std::string> sections{};

  EngineLimits limits{};
};

struct PluginInfo {
  PluginKind kind;
  std::string name;
  std::filesystem::path file;  ///< Empty for a class in the program.
  bool usable = false;
  std::string why_not;
};

/// Owns groups of loops and the plugins that they run on. Engines share nothing with each other.
/// Set-up throws `Error` with the cause and the remedy, and then leaves nothing running. [any thread]
class Engine {
 public:
  /// Has no groups, and has loaded nothing.
  Engine();
  explicit Engine(EngineOptions options);

  /// Each starts the manifest's groups. Its `servers` are only read: running them is the command's job.
  [[nodiscard]] static Engine from_manifest(const std::filesystem::path& file, EngineOptions options = {});
  [[nodiscard]] static Engine from_json(std::string_view text, EngineOptions options = {});

  /// Groups and loops stay where they are. An engine that was moved from can only be assigned to or destroyed.
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;

  /// Drains every group at once, with no quiet period, and joins their threads.
  ~Engine();

  // Groups. Each has a name of its own, and lives as long as the engine.

  EventLoopGroup& add_group(const std::string& name, GroupOptions options = {});

  /// A loop that starts no thread: the caller drives it with `run_once`.
  ManualLoop& add_manual_loop(const std::string& name, GroupOptions options = {});

  [[nodiscard]] EventLoopGroup& group(std::string_view name) const;

  /// In the order that they were added.
  [[nodiscard]] std::vector<EventLoopGroup*> groups() const;

  /// Starts a graceful shutdown of every group. The future is done when all have terminated.
  Future<void> shutdown_gracefully(Delay quiet = std::chrono::seconds(2), Delay timeout = std::chrono::seconds(15));

  /// New limits hold at once, for what is queued already too.
  [[nodiscard]] EngineLimits limits() const noexcept;
  void set_limits(const EngineLimits& limits);

  // Plugins.

  /// Makes a class of the program available by name, ahead of any file. It is written as a plugin's class is.
  template <class T>
  void add_chooser(const std::string& name) {
    add_plugin(describe_chooser<T>(name.c_str()));
  }
  template <class T>
  void add_transport(const std::string& name) {
    add_plugin(describe_transport<T>(name.c_str()));
  }
  void add_plugin(const PluginDescriptor& descriptor);

  /// Every plugin that can be found, by kind and then name. Each is loaded for as long as it takes to ask it.
  [[nodiscard]] std::vector<PluginInfo> plugins() const;

  /// Makes instances outside any group, for tools that check plugins. See <loopyard/group_host.hpp>.
  [[nodiscard]] PluginSource& plugin_source() const noexcept;

  /// Each swaps in every running group, or in none. A group with no transport keeps none.
  /// A manual loop takes its part when it is next driven.
  Future<void> swap_transport(const TransportChoice& choice);
  Future<void> swap_chooser(const PluginChoice& choice);

  // Manifests.

  /// Makes the engine match a manifest while it serves, and returns a line for each change. Transports, choosers,
  /// ratios, strategies, limits, plugin paths and sections change, and plugins whose files have changed are reloaded.
  /// If anything fails or needs a restart, it throws and nothing has changed. An engine's first manifest starts its
  /// groups. It waits, so on one of the engine's loops it throws `BlockingOperation`.
  std::vector<std::string> apply(const Manifest& manifest);
  std::vector<std::string> apply(const std::filesystem::path& file);

  /// The manifest's value for one of `EngineOptions::sections`, or `{}` if it has none. Include <nlohmann/json.hpp>.
  [[nodiscard]] nlohmann::json section(std::string_view key) const;

  [[nodiscard]] Log& log() const noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace loopyard
