#include <exception>
#include <map>
#include <optional>
#include <thread>

#include <loopyard/admin.hpp>

#include "commands.hpp"
#include "deployment.hpp"
#include "output.hpp"
#include "shell.hpp"
#include "signals.hpp"

namespace loopyard::cli {
namespace {

/// How often a process that is stopping looks for another signal.
constexpr std::chrono::milliseconds signal_interval(50);

Server listen_on(const Engine& engine, const ServerEntry& server, const PipelineInitializer& pipeline) {
  const Future<Server> bound = server.bootstrap(engine).child_pipeline(pipeline).bind(server.listen);
  try {
    return bound.get();
  } catch (const std::exception& error) {
    throw Error(fmt::format("{}: {}", server.place, error.what()));
  }
}

std::optional<AdminServer> start_admin(const Deployment& deployment) {
  const std::optional<AdminEntry>& entry = deployment.manifest.admin;
  if (!entry) return std::nullopt;
  try {
    return AdminServer(deployment.engine, {.listen = entry->listen, .phase = Phase::starting});
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", entry->place, error.what()));
  }
}

/// Each is named for its service, and later ones of the same service are numbered: `echo`, `echo-2`.
NamedServers name_servers(const std::vector<ServerEntry>& entries, const std::vector<Server>& servers) {
  NamedServers named;
  std::map<std::string, int> counts;
  for (std::size_t i = 0; i < servers.size(); ++i) {
    const std::string& service = entries[i].service;
    const int number = ++counts[service];
    named[number == 1 ? service : fmt::format("{}-{}", service, number)] = servers[i];
  }
  return named;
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
    if (manifest.admin && manifest.admin->lame_duck != deployment.manifest.admin->lame_duck) {
      constexpr std::chrono::milliseconds unit(1);
      changes.push_back(fmt::format("admin: lame_duck_ms {} -> {}", deployment.manifest.admin->lame_duck / unit,
                                    manifest.admin->lame_duck / unit));
    }
    deployment.manifest.admin = manifest.admin;
    for (const std::string& change : changes) say("{}", change);
    say("applied {}{}", file.string(), changes.empty() ? ": nothing to change" : "");
  } catch (const std::exception& error) {
    complain("not applied, and nothing has changed: {}", error.what());
  }
}

/// Serves on while `/readyz` fails, until the time is up or another signal comes.
void stay_as_lame_duck(const Signals& signals, Duration period) {
  if (period == Duration::zero()) return;
  say("no longer ready; serving for {} ms more", period / std::chrono::milliseconds(1));
  const TimePoint end = std::chrono::steady_clock::now() + period;
  while (std::chrono::steady_clock::now() < end && !signals.take_stop()) std::this_thread::sleep_for(signal_interval);
}

void drain(const Signals& signals, Engine& engine, std::chrono::seconds timeout) {
  say("draining");
  TimePoint deadline = std::chrono::steady_clock::now() + timeout;
  const Future<void> drained = engine.shutdown_gracefully(Duration::zero(), timeout);
  while (!drained.wait_for(signal_interval)) {
    if (!signals.take_stop()) continue;
    deadline = {};
    engine.shutdown_gracefully(Duration::zero(), Duration::zero());
  }
  if (std::chrono::steady_clock::now() >= deadline)
    say("the drain's time is up, and any connection that was left is reset");
  say("stopped");
}

}  // namespace

int serve(const std::filesystem::path& manifest_file, std::chrono::seconds drain_timeout) {
  const Signals signals;
  Deployment deployment(manifest_file);
  const std::vector<ServerEntry>& entries = deployment.manifest.servers;
  if (entries.empty()) {
    throw Error(fmt::format(R"({} has nothing to serve; add "servers": [{{"listen": "127.0.0.1:7000"}}])",
                            manifest_file.string()));
  }

  // No server is announced until all are bound.
  std::optional<AdminServer> admin = start_admin(deployment);
  std::vector<Server> servers(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    servers[i] =
        listen_on(deployment.engine, entries[i], deployment.entrances[i].before(deployment.services[i].pipeline));
  }
  if (admin) {
    admin->set_servers(name_servers(entries, servers));
    admin->set_phase(Phase::ready);
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entrance& entrance = deployment.entrances[i];
    const Address address = servers[i].local_address();
    say("{}{} listening on {}", entries[i].service, entrance.description(), address.to_string());
    say("  try: {}", entrance.example(address, deployment.services[i].example(address)));
  }
  if (admin) {
    say("admin listening on {}", admin->local_address().to_string());
    say("  try: {}", curl(admin->local_address(), "/metrics"));
  }

  int signal = 0;
  while ((signal = signals.wait()) == SIGHUP) reload(deployment, manifest_file);
  if (admin) admin->set_phase(Phase::draining);
  // SIGINT comes from a person at a terminal, who is not to be kept waiting.
  if (admin && signal == SIGTERM) stay_as_lame_duck(signals, deployment.manifest.admin->lame_duck);
  drain(signals, deployment.engine, drain_timeout);
  return 0;
}

}  // namespace loopyard::cli
