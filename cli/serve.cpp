#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <exception>

#include <loopyard/engine.hpp>
#include <loopyard/manifest.hpp>

#include "commands.hpp"
#include "entrance.hpp"
#include "output.hpp"
#include "services.hpp"

namespace loopyard::cli {
namespace {

/// Takes the signals that steer the command, on the thread that asks. Threads that start later inherit the block.
class Signals {
 public:
  Signals() {
    sigemptyset(&wanted_);
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&wanted_, number);
    pthread_sigmask(SIG_BLOCK, &wanted_, nullptr);
    // A shell starts background jobs with SIGINT ignored, and on BSD an ignored signal cannot be waited for.
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
    std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the output may leave first.
  }

  [[nodiscard]] int wait() const {
    int number = 0;
    sigwait(&wanted_, &number);
    return number;
  }

  [[nodiscard]] static bool is_stop_pending() {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
  }

 private:
  sigset_t wanted_{};
};

void print_log(LogLevel level, std::string_view line) {
  if (level <= LogLevel::info) return say("{}", line);
  complain("{}: {}", to_string(level), line);
}

std::vector<Entrance> open_entrances(const Manifest& manifest) {
  return std::vector<Entrance>(manifest.servers.begin(), manifest.servers.end());
}

/// A manifest with its services checked and its groups running, but nothing bound yet.
struct Deployment {
  explicit Deployment(const std::filesystem::path& file) : manifest(Manifest::from_file(file)) {
    for (const ServerEntry& server : manifest.servers) services.push_back(make_service(server));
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

  static void require_real_sockets(const ServerEntry& server, const EventLoopGroup& group) {
    if (group.capabilities().system_sockets) return;
    throw Error(fmt::format("{} is on the simulated transport \"{}\", which no client can reach; use a real one",
                            server.place, group.transport_name()));
  }

  Manifest manifest;
  std::vector<Service> services;
  std::vector<Entrance> entrances;
  Engine engine{EngineOptions{.log_sink = print_log, .log_level = LogLevel::info}};
};

Address listen_on(const Engine& engine, const ServerEntry& server, const PipelineInitializer& pipeline) {
  const Future<Server> bound = server.bootstrap(engine).child_pipeline(pipeline).bind(server.listen);
  try {
    return bound.get().local_address();
  } catch (const std::exception& error) {
    throw Error(fmt::format("{}: {}", server.place, error.what()));
  }
}

void reload(Deployment& deployment, const std::filesystem::path& file) {
  try {
    // All that can fail comes first, and the engine refuses a manifest with other servers.
    const Manifest manifest = Manifest::from_file(file);
    const std::vector<Entrance> fresh = open_entrances(manifest);
    std::vector<std::string> changes = deployment.engine.apply(manifest);
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      deployment.entrances[i].take_certificates(fresh[i]);
      if (const auto& tls = manifest.servers[i].tls) {
        changes.push_back(fmt::format("servers[{}]: reloaded {}", i, tls->certificate.string()));
      }
    }
    for (const std::string& change : changes) say("{}", change);
    say("applied {}{}", file.string(), changes.empty() ? ": nothing to change" : "");
  } catch (const std::exception& error) {
    complain("not applied, and nothing has changed: {}", error.what());
  }
}

void drain(Engine& engine, std::chrono::seconds timeout) {
  say("draining");
  const Future<void> drained = engine.shutdown_gracefully(Duration::zero(), timeout);
  while (!drained.wait_for(std::chrono::milliseconds(50))) {
    if (Signals::is_stop_pending()) engine.shutdown_gracefully(Duration::zero(), Duration::zero());
  }
  say("stopped");
}

}  // namespace

int serve(const std::filesystem::path& manifest_file, std::chrono::seconds drain_timeout) {
  const Signals signals;
  Deployment deployment(manifest_file);
  const std::vector<ServerEntry>& servers = deployment.manifest.servers;
  if (servers.empty()) {
    throw Error(fmt::format(R"({} has nothing to serve; add "servers": [{{"listen": "127.0.0.1:7000"}}])",
                            manifest_file.string()));
  }

  // No server is announced until all are bound.
  std::vector<Address> addresses(servers.size());
  for (std::size_t i = 0; i < servers.size(); ++i) {
    addresses[i] =
        listen_on(deployment.engine, servers[i], deployment.entrances[i].before(deployment.services[i].pipeline));
  }
  for (std::size_t i = 0; i < servers.size(); ++i) {
    const Entrance& entrance = deployment.entrances[i];
    say("{}{} listening on {}", servers[i].service, entrance.description(), addresses[i].to_string());
    say("  try: {}", entrance.example(addresses[i], deployment.services[i].example(addresses[i])));
  }

  while (signals.wait() == SIGHUP) reload(deployment, manifest_file);
  drain(deployment.engine, drain_timeout);
  return 0;
}

int check_manifest(const std::filesystem::path& manifest_file) {
  const Deployment deployment(manifest_file);
  for (std::size_t i = 0; i < deployment.entrances.size(); ++i) {
    const ServerEntry& server = deployment.manifest.servers[i];
    say("{}{} would listen on {} (boss: {}, workers: {})", server.service, deployment.entrances[i].description(),
        server.listen, server.boss, server.workers);
  }
  say("{} is valid", manifest_file.string());
  return 0;
}

}  // namespace loopyard::cli
