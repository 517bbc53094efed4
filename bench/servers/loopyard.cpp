// Loopyard as its users get it: the public API, default settings, and plugins from their shared objects.

#include <loopyard/connection.hpp>
#include <loopyard/http.hpp>
#include <loopyard/length_field.hpp>
#include <loopyard/loopyard.hpp>

#include "servers/server.hpp"

namespace {

using namespace loopyard;

struct Echo final : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

struct DatagramEcho final : Handler<Datagram> {
  void on_read(Context& context, Datagram datagram) override { context.write(datagram); }
};

Coroutine<> echo(Connection& connection) {
  while (const Received received = co_await connection.read()) {
    if (co_await connection.write(received.bytes)) break;
  }
}

http::Response plaintext(const http::Request& request) {
  if (request.method != "GET" || request.path() != "/plaintext") return request.reply(404);
  return request.reply().header("Content-Type", "text/plain").body("Hello, World!");
}

Address listen(EventLoopGroup& group, const bench::ServerArguments& arguments) {
  if (arguments.uses_coroutines) {
    if (arguments.service != bench::Service::echo) throw bench::Unsupported("measured on echo only");
    const auto session = [](Pipeline& pipeline) { Connection::serve(pipeline, echo); };
    return ServerBootstrap(group).child_pipeline(session).bind(arguments.address).get().local_address();
  }
  if (arguments.service == bench::Service::udp) {
    const auto datagrams = [](Pipeline& pipeline) { pipeline.emplace_back<DatagramEcho>(); };
    return DatagramBootstrap(group).pipeline(datagrams).bind(arguments.address).get().local_address();
  }
  if (arguments.service == bench::Service::http) {
    return ServerBootstrap(group).child_pipeline(http::serve(plaintext)).bind(arguments.address).get().local_address();
  }
  const auto stream = [framed = arguments.service == bench::Service::frames](Pipeline& pipeline) {
    if (framed) {
      pipeline.emplace_back<LengthFieldDecoder>();
      pipeline.emplace_back<LengthFieldPrepender>();
    }
    pipeline.emplace_back<Echo>();
  };
  return ServerBootstrap(group).child_pipeline(stream).bind(arguments.address).get().local_address();
}

void serve(const bench::ServerArguments& arguments) {
  Engine engine;
  GroupOptions options{.threads = 1, .transport = arguments.transport};
  if (!arguments.strategy.empty()) options.select_strategy = std::string_view(arguments.strategy);
  EventLoopGroup& group = engine.add_group("server", options);
  bench::print_line(listen(group, arguments).to_string());
  group.termination_future().wait();
}

}  // namespace

int main(int argc, char** argv) { return bench::server_main(argc, argv, serve); }
