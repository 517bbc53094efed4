#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include <fmt/format.h>

#include <loopyard/admin.hpp>
#include <loopyard/bootstrap.hpp>
#include <loopyard/group_host.hpp>
#include <loopyard/http.hpp>

#include "page.hpp"

namespace loopyard {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view plain_text = "text/plain; charset=utf-8";

// Scrapers and probes are few and their requests small, so that little is enough, and the rest of the process's
// descriptors and memory stay with the servers.
constexpr std::size_t most_connections = 256;
constexpr std::size_t most_queued_bytes = 64 << 20;

http::ServerOptions request_limits() {
  return {.max_head_bytes = 32 << 10,
          .max_body_bytes = 4 << 10,
          .max_pipelined = 1,
          .head_timeout = 10s,
          .body_timeout = 10s};
}

/// A group that borrows the engine's plugins and log, and is otherwise unknown to it.
std::shared_ptr<EventLoopGroup> start_own_loop(const Engine& engine) {
  const auto borrowed = []<class T>(T& part) { return std::shared_ptr<T>(std::shared_ptr<void>(), &part); };
  const GroupHost host(borrowed(engine.plugin_source()), borrowed(engine.log()));
  host.set_limits({.max_queued_bytes = most_queued_bytes, .max_blocked_time = 0s});
  return make_group(host, "admin", {.threads = 1});
}

http::Response reply(const http::Request& request, int status, std::string_view type, std::string body) {
  return request.reply(status)
      .header("Content-Type", type)
      .header("Cache-Control", "no-store")
      .header("X-Content-Type-Options", "nosniff")
      .body(std::move(body));
}

http::Response verdict(const http::Request& request, const std::string& trouble, const char* otherwise) {
  return reply(request, trouble.empty() ? 200 : 503, plain_text, trouble.empty() ? otherwise : trouble);
}

}  // namespace

class AdminServer::State {
 public:
  State(const Engine& engine, AdminOptions options) : engine_(engine), phase_(options.phase) {
    set_servers(std::move(options.servers));
    loop_ = start_own_loop(engine);
    const auto answer = [this](const http::Request& request) { return route(request); };
    address_ = ServerBootstrap(*loop_)
                   .max_connections(most_connections)
                   .child_pipeline(http::serve(answer, request_limits()))
                   .bind(options.listen)
                   .get()
                   .local_address();
  }

  /// A scraper that has stopped reading must not keep the process alive.
  ~State() { loop_->shutdown_gracefully(0s, 1s); }

  [[nodiscard]] const Address& address() const noexcept { return address_; }
  void set_phase(Phase phase) noexcept { phase_ = phase; }

  void set_servers(NamedServers servers) {
    for (const auto& named : servers) static_cast<void>(named.second.local_address());  // throws if it is empty
    const std::lock_guard lock(mutex_);
    servers_.swap(servers);
  }

 private:
  [[nodiscard]] NamedServers servers() const {
    const std::lock_guard lock(mutex_);
    return servers_;
  }

  [[nodiscard]] http::Response route(const http::Request& request) const {
    if (request.method != "GET" && request.method != "HEAD") {
      return reply(request, 405, plain_text, "This server is read-only. Use GET\n").header("Allow", "GET, HEAD");
    }
    const std::string_view path = request.path();
    if (path == "/metrics") return reply(request, 200, prometheus_content_type, prometheus_text(engine_, servers()));
    if (path == "/healthz") return verdict(request, why_unhealthy(), "healthy\n");
    if (path == "/readyz") return verdict(request, why_not_ready(), "ready\n");
    if (path != "/") return reply(request, 404, plain_text, "Try /, /metrics, /healthz or /readyz\n");
    return reply(request, 200, "text/html; charset=utf-8", std::string(admin::page))
        .header("Content-Security-Policy", admin::page_policy);
  }

  [[nodiscard]] std::string why_unhealthy() const {
    std::string lines;
    for (const EventLoopGroup* group : engine_.groups()) {
      for (const EventLoop& loop : *group) {
        const Duration blocked = loop.stats().blocked_for;
        if (blocked > 0s) lines += fmt::format("loop {:?} has been blocked for {} ms\n", loop.name(), blocked / 1ms);
      }
    }
    return lines;
  }

  [[nodiscard]] std::string why_not_ready() const {
    const Phase phase = phase_;
    const std::vector<EventLoopGroup*> groups = engine_.groups();
    const bool is_stopping = !groups.empty() && std::ranges::all_of(groups, &EventLoopGroup::is_shutting_down);
    if (phase == Phase::draining || is_stopping) return "draining\n";
    if (phase == Phase::starting) return "starting\n";
    for (const auto& [name, server] : servers()) {
      if (server.close_future().is_done()) return fmt::format("server {:?} has closed\n", name);
    }
    return {};
  }

  const Engine& engine_;
  std::atomic<Phase> phase_;
  mutable std::mutex mutex_;
  NamedServers servers_;
  Address address_;
  std::shared_ptr<EventLoopGroup> loop_;  // last, so that its thread has ended before the rest goes
};

AdminServer::AdminServer(const Engine& engine, AdminOptions options)
    : state_(std::make_unique<State>(engine, std::move(options))) {}

AdminServer::AdminServer(AdminServer&& other) noexcept = default;
AdminServer& AdminServer::operator=(AdminServer&& other) noexcept = default;
AdminServer::~AdminServer() = default;

Address AdminServer::local_address() const { return state_->address(); }
void AdminServer::set_servers(NamedServers servers) { state_->set_servers(std::move(servers)); }
void AdminServer::set_phase(Phase phase) noexcept { state_->set_phase(phase); }

}  // namespace loopyard
