// Loopyard as its users get it: the public API, default settings, and plugins from their shared objects.

#include <arpa/inet.h>

#include <cstring>

#include <loopyard/connection.hpp>
#include <loopyard/delimited.hpp>
#include <loopyard/http.hpp>
#include <loopyard/length_field.hpp>
#include <loopyard/loopyard.hpp>
#include <loopyard/websocket.hpp>

#include "servers/server.hpp"

namespace {

using namespace loopyard;
using bench::Service;

template <typename Message>
struct Echo final : Handler<Message> {
  void on_read(typename Handler<Message>::Context& context, Message message) override { context.write(message); }
};

struct LineEcho final : Handler<ByteView> {
  void on_read(Context& context, ByteView line) override { context.write(line, "\n"); }
};

Coroutine<> echo(Connection& connection) {
  while (const Received received = co_await connection.read()) {
    if (co_await connection.write(received.bytes)) break;
  }
}

Coroutine<> echo_frames(Connection& connection) {
  while (const Received field = co_await connection.read_exactly(sizeof(std::uint32_t))) {
    std::uint32_t header = 0;
    std::memcpy(&header, field.bytes.data(), sizeof header);
    if (co_await connection.write(field.bytes)) break;
    const Received body = co_await connection.read_exactly(ntohl(header));
    if (!body) break;
    if (co_await connection.write(body.bytes)) break;
  }
}

template <typename... Handlers>
void chain(Pipeline& pipeline) {
  (pipeline.emplace_back<Handlers>(), ...);
}

http::Response route(const http::Request& request) {
  const std::string_view path = request.path();
  if (request.method == "GET" && path == "/plaintext") {
    return request.reply().header("Content-Type", "text/plain").body("Hello, World!");
  }
  if (request.method == "POST" && path == "/echo") {
    return request.reply().header("Content-Type", "text/plain").body(request.body);
  }
  return path == "/ws" ? websocket::accept(request, chain<Echo<websocket::Message>>) : request.reply(404);
}

PipelineInitializer pipeline_for(Service service, bool uses_coroutines) {
  if (uses_coroutines) {
    return [=](Pipeline& pipeline) { Connection::serve(pipeline, service == Service::echo ? echo : echo_frames); };
  }
  if (service == Service::echo) return chain<Echo<ByteView>>;
  if (service == Service::frames) return chain<LengthFieldDecoder, LengthFieldPrepender, Echo<ByteView>>;
  if (service == Service::lines) return chain<LineDecoder, LineEcho>;
  return http::serve([](const http::Request& request) { return route(request); });
}

Address listen(EventLoopGroup& group, const bench::ServerArguments& arguments) {
  if (arguments.uses_coroutines && arguments.service > Service::frames) {
    throw bench::Unsupported("measured on echo and frames only");
  }
  if (arguments.service == Service::udp) {
    return DatagramBootstrap(group).pipeline(chain<Echo<Datagram>>).bind(arguments.address).get().local_address();
  }
  const PipelineInitializer pipeline = pipeline_for(arguments.service, arguments.uses_coroutines);
  return ServerBootstrap(group).child_pipeline(pipeline).bind(arguments.address).get().local_address();
}

void serve(const bench::ServerArguments& arguments) {
  Engine engine;
  GroupOptions options{.threads = static_cast<int>(arguments.loops), .transport = arguments.transport};
  if (!arguments.strategy.empty()) options.select_strategy = std::string_view(arguments.strategy);
  EventLoopGroup& group = engine.add_group("server", options);
  bench::print_line(listen(group, arguments).to_string());
  group.termination_future().wait();
}

}  // namespace

int main(int argc, char** argv) { return bench::server_main(argc, argv, serve); }
