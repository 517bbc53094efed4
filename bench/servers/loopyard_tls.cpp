// Loopyard's TLS echo, with default settings.

#include <loopyard/loopyard.hpp>
#include <loopyard/tls.hpp>

#include "servers/server.hpp"

namespace {

using namespace loopyard;

struct Echo final : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

void serve(const bench::ServerArguments& arguments) {
  const TlsServerContext tls({.identities = {{arguments.identity, arguments.identity}}});
  const auto pipeline = [&tls](Pipeline& handlers) {
    handlers.emplace_back<TlsHandler>(tls);
    handlers.emplace_back<Echo>();
  };
  Engine engine;
  EventLoopGroup& group = engine.add_group("server", {.threads = 1, .transport = arguments.transport});
  const Server server = ServerBootstrap(group).child_pipeline(pipeline).bind(arguments.address).get();
  bench::print_line(server.local_address().to_string());
  group.termination_future().wait();
}

}  // namespace

int main(int argc, char** argv) { return bench::server_main(argc, argv, serve); }
