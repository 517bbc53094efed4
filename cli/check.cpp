#include <algorithm>
#include <chrono>
#include <optional>

#include <loopyard/group_host.hpp>

#include "commands.hpp"
#include "deployment.hpp"
#include "output.hpp"

namespace loopyard::cli {
namespace {

/// Tries the transports that come after the chosen one, where a misspelling would otherwise lie until it is needed.
/// One that fails is no error, since a manifest may be meant for other systems too.
void try_fallbacks(const Engine& engine, const GroupEntry& group) {
  const std::vector<PluginChoice>& all = group.options.transport.candidates;
  const auto chosen = std::ranges::find(all, engine.group(group.name).transport_name(), &PluginChoice::name);
  for (auto later = std::ranges::next(chosen, 1, all.end()); later != all.end(); ++later) {
    try {
      static_cast<void>(engine.plugin_source().transport(*later));
    } catch (const Error& error) {
      complain("warning: {} has a fallback that cannot be used here: {}", group.place, error.what());
    }
  }
}

}  // namespace

int check_manifest(const std::filesystem::path& manifest_file) {
  const Deployment deployment(manifest_file);
  for (const GroupEntry& group : deployment.manifest.groups) try_fallbacks(deployment.engine, group);
  for (std::size_t i = 0; i < deployment.entrances.size(); ++i) {
    const ServerEntry& server = deployment.manifest.servers[i];
    say("{}{} would listen on {} (boss: {}, workers: {}{})", server.service, deployment.entrances[i].description(),
        server.listen, server.boss, server.workers,
        server.max_connections ? fmt::format(", max_connections: {}", *server.max_connections) : "");
  }
  if (const std::optional<AdminEntry>& admin = deployment.manifest.admin) {
    say("admin would listen on {} (lame_duck_ms: {})", admin->listen, admin->lame_duck / std::chrono::milliseconds(1));
  }
  const EngineLimits limits = deployment.engine.limits();
  say("limits: max_queued_bytes {}, max_blocked_time_ms {}", limits.max_queued_bytes,
      limits.max_blocked_time / std::chrono::milliseconds(1));
  say("{} is valid", manifest_file.string());
  return 0;
}

}  // namespace loopyard::cli
