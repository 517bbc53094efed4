#include <chrono>
#include <optional>

#include "commands.hpp"
#include "deployment.hpp"
#include "output.hpp"

namespace loopyard::cli {

int check_manifest(const std::filesystem::path& manifest_file) {
  const Deployment deployment(manifest_file);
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
