#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <loopyard/engine.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/manifest.hpp>

#include "engine/group_plugins.hpp"
#include "engine/sink_log.hpp"

namespace loopyard {
namespace host {

struct Member {
  std::shared_ptr<EventLoopGroup> group;
  std::shared_ptr<GroupPlugins> plugins;
  ManualLoop* manual = nullptr;
};

}  // namespace host

struct Engine::State {
  explicit State(EngineOptions options);

  /// Starts a group that the engine does not know yet.
  [[nodiscard]] host::Member start(const std::string& name, GroupOptions options, bool is_manual = false);

  /// Adds all or none.
  void adopt(const std::vector<host::Member>& started);
  [[nodiscard]] std::vector<host::Member> members() const;
  [[nodiscard]] host::Member member(std::string_view name) const;

  [[nodiscard]] std::vector<std::string> start_groups(const Manifest& first);
  [[nodiscard]] std::vector<std::string> change_groups(const Manifest& edited);
  void change_limits(const LimitsEntry& wanted, std::vector<std::string>& changes) const;

  const std::vector<std::string> sections;
  const std::shared_ptr<host::SinkLog> log;
  const std::shared_ptr<host::Registry> registry;
  const GroupHost shared_host;
  const EngineLimits own_limits;  ///< From the options, for when a manifest has none.

  /// Held for a whole `apply`, which waits for the loops. So no loop ever takes it.
  std::mutex apply_mutex;

  /// Guards what follows, and is never held while waiting. Writing `manifest` takes both mutexes.
  mutable std::mutex mutex;
  std::vector<host::Member> all_members;
  std::optional<Manifest> manifest;
};

}  // namespace loopyard
