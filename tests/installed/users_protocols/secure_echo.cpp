// Uses each installed protocol library: a coroutine has one WebSocket message echoed over TLS.

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <system_error>
#include <utility>

#include <loopyard/connection.hpp>
#include <loopyard/http.hpp>
#include <loopyard/loopyard.hpp>
#include <loopyard/tls.hpp>
#include <loopyard/websocket.hpp>

using namespace loopyard;
using namespace std::literals;

namespace {

struct Echo : websocket::Handler {
  void on_read(Context& context, websocket::Message message) override { context.write(message); }
};

http::Response route(const http::Request& request) {
  return websocket::accept(request, [](Pipeline& pipeline) { pipeline.emplace_back<Echo>(); });
}

Coroutine<> expect_echo(std::string address, PipelineInitializer secure) {
  Connection server = co_await Connection::connect(std::move(address), 30s, std::move(secure));
  const std::string sent =
      "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
      "\x81\x82\0\0\0\0hi"s;  // a text frame with a mask of zeros
  if (const std::error_code error = co_await server.write(sent, 30s)) throw std::system_error(error, "writing");

  std::string heard;
  while (!heard.ends_with("\r\n\r\n\x81\x02hi")) {
    const Received received = co_await server.read(30s);
    if (!received) throw std::system_error(received.error, "no echo after \"" + heard + '"');
    heard += received.bytes.text();
  }
}

}  // namespace

int main() try {
  const TlsServerContext server_tls({.identities = {{"certificate.pem", "key.pem"}}});
  const TlsClientContext client_tls({.ca = "certificate.pem"});
  const auto serve = [&](Pipeline& pipeline) {
    pipeline.emplace_back<TlsHandler>(server_tls);
    http::serve(route)(pipeline);
  };
  const auto secure = [&](Pipeline& pipeline) { pipeline.emplace_back<TlsHandler>(client_tls, "localhost"); };

  Engine engine;
  EventLoopGroup& loops = engine.add_group("loops", {.threads = 1});
  const Server server = ServerBootstrap(loops).child_pipeline(serve).bind("127.0.0.1:0").get();
  spawn(loops, expect_echo, server.local_address().to_string(), secure).get();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
