#include <algorithm>
#include <chrono>
#include <optional>

#include "commands.hpp"
#include "deployment.hpp"
#include "output.hpp"

namespace loopyard::cli {
namespace {

/// No error, since a manifest may be meant for other systems too. But one that was never tried may be misspelt.
void warn_of_missing_fallbacks(const GroupEntry& group, const std::vector<PluginInfo>& plugins) {
  for (const PluginChoice& choice : group.options.transport.candidates) {
    const auto is_it = [&](const PluginInfo& one) {
      return one.kind == PluginKind::transport && one.name == choice.name;
    };
    if (group.has_transport() && std::ranges::none_of(plugins, is_it)) {
      complain("warning: {} names the transport {:?}, and there is none of that name here", group.place, choice.name);
    }
  }
}

}  // namespace

int check_manifest(const std::filesystem::path& manifest_file) {
  const Deployment deployment(manifest_file);
  const std::vector<PluginInfo> plugins = deployment.engine.plugins();
  for (const GroupEntry& group : deployment.manifest.groups) warn_of_missing_fallbacks(group, plugins);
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
