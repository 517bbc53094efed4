#include "deployment.hpp"

#include "clashes.hpp"
#include "output.hpp"

namespace loopyard::cli {
namespace {

void print_log(LogLevel level, std::string_view line) {
  if (level <= LogLevel::info) return say("{}", line);
  complain("{}: {}", to_string(level), line);
}

void require_real_sockets(const ServerEntry& server, const EventLoopGroup& group) {
  if (group.capabilities().system_sockets) return;
  throw Error(fmt::format("{} is on the simulated transport \"{}\", which no client can reach; use a real one",
                          server.place, group.transport_name()));
}

}  // namespace

std::vector<Entrance> open_entrances(const Manifest& manifest) {
  return std::vector<Entrance>(manifest.servers.begin(), manifest.servers.end());
}

Deployment::Deployment(const std::filesystem::path& file)
    : manifest(Manifest::from_file(file)), engine(EngineOptions{.log_sink = print_log, .log_level = LogLevel::info}) {
  for (const ServerEntry& server : manifest.servers) services.push_back(make_service(server));
  refuse_clashes(manifest);
  entrances = open_entrances(manifest);
  engine.apply(manifest);
  for (const ServerEntry& server : manifest.servers) {
    require_real_sockets(server, engine.group(server.boss));
    require_real_sockets(server, engine.group(server.workers));
  }
  for (const EventLoopGroup* group : engine.groups()) {
    say("group {}: {} {}, transport {}, chooser {}", group->name(), group->size(),
        group->size() == 1 ? "loop" : "loops", group->transport_name(), group->chooser_name());
  }
}

}  // namespace loopyard::cli
