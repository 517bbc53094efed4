#include "http.hpp"

#include <loopyard/http.hpp>
#include <loopyard/plugin_options.hpp>
#include <loopyard/websocket.hpp>

#include "shell.hpp"

namespace loopyard::cli {
namespace {

http::Response plain_text(const http::Request& request, int status, std::string_view text) {
  return request.reply(status).header("Content-Type", "text/plain").body(text);
}

#if LOOPYARD_HAS_WEBSOCKET
struct MessageEcho final : websocket::Handler {
  void on_read(Context& context, websocket::Message message) override { context.write(message); }
};

http::Response open_websocket(const http::Request& request, std::size_t max_bytes) {
  return websocket::accept(request, [](Pipeline& pipeline) { pipeline.emplace_back<MessageEcho>(); },
                           {.max_message_bytes = max_bytes});
}
#else
http::Response open_websocket(const http::Request& request, std::size_t /*max_bytes*/) {
  return plain_text(request, 501, "This loopyard was built without WebSocket, which needs wslay and OpenSSL\n");
}
#endif

http::Response route(const http::Request& request, std::size_t max_bytes) {
  const std::string_view path = request.path();
  if (path == "/plaintext") {
    if (request.method == "GET" || request.method == "HEAD") return plain_text(request, 200, "Hello, World!");
    return plain_text(request, 405, "Use GET\n").header("Allow", "GET, HEAD");
  }
  if (path == "/echo") {
    if (request.method != "POST") return plain_text(request, 405, "Use POST\n").header("Allow", "POST");
    // Never the request's own type, or a form could make this host serve a page.
    return request.reply().header("Content-Type", "application/octet-stream").body(request.body);
  }
  if (path == "/ws") return open_websocket(request, max_bytes);
  return plain_text(request, 404, "Try GET /plaintext, POST /echo or the WebSocket at /ws\n");
}

}  // namespace

Service http_service(std::string_view options) {
  const PluginOptions given(options, {"max_body_bytes", "max_head_bytes", "head_timeout_ms", "idle_timeout_ms"});
  const auto timeout = [&](const char* key, Duration fallback) {
    using std::chrono::milliseconds;
    return milliseconds(given.integer<std::int64_t>(key, fallback / milliseconds(1), 0, 86'400'000));
  };
  http::ServerOptions limits;
  limits.max_body_bytes = given.integer<std::uint64_t>("max_body_bytes", limits.max_body_bytes, 0, 1 << 30);
  limits.max_head_bytes = given.integer<std::size_t>("max_head_bytes", limits.max_head_bytes, 64, 1 << 24);
  limits.head_timeout = timeout("head_timeout_ms", limits.head_timeout);
  limits.idle_timeout = timeout("idle_timeout_ms", limits.idle_timeout);
  const auto answer = [most = limits.max_body_bytes](const http::Request& request) { return route(request, most); };
  return {http::serve(answer, limits), [](const Address& address) { return curl(address, "/plaintext"); }};
}

}  // namespace loopyard::cli
