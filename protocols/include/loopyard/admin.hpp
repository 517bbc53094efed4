#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <loopyard/engine.hpp>
#include <loopyard/server.hpp>

namespace loopyard {

/// Bound servers, by the names that they have in metrics.
using NamedServers = std::map<std::string, Server>;

/// Every figure of an engine and its servers, in Prometheus's text format. It waits for no loop. [any thread]
[[nodiscard]] std::string prometheus_text(const Engine& engine, const NamedServers& servers = {});

/// The `Content-Type` of that text.
inline constexpr std::string_view prometheus_content_type = "text/plain; version=0.0.4; charset=utf-8";

/// What `/readyz` is to say of a program.
enum class Phase : std::uint8_t { starting, ready, draining };

struct AdminOptions {
  /// Whoever can connect can read everything, and change nothing.
  std::string listen = "127.0.0.1:7001";

  NamedServers servers{};
  Phase phase = Phase::ready;
};

/// Serves `/metrics`, `/healthz`, `/readyz`, and at `/` a page of live charts.
///
///     loopyard::AdminServer admin(engine, {.servers = {{"api", server}}});
///
/// It has a loop of its own, which is none of the engine's. So it answers while they are blocked, swapping or shutting
/// down, and until it is destroyed. [any thread]
class AdminServer {
 public:
  /// Waits until it is listening, or throws `Error`. `engine` must outlive it, and not be moved meanwhile.
  explicit AdminServer(const Engine& engine, AdminOptions options = {});
  explicit AdminServer(const Engine&&, AdminOptions = {}) = delete;

  /// One that was moved from can only be assigned to or destroyed.
  AdminServer(AdminServer&& other) noexcept;
  AdminServer& operator=(AdminServer&& other) noexcept;
  ~AdminServer();

  [[nodiscard]] Address local_address() const;

  /// Replaces the servers that it reports on. Throws `Error` if one is empty.
  void set_servers(NamedServers servers);

  /// `/readyz` passes only in `ready`, while every one of the servers is listening and the engine is running.
  void set_phase(Phase phase) noexcept;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace loopyard
