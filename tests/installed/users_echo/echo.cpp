// Serves an echo to one connection, which it keeps through a swap for each argument: transport=NAME or chooser=NAME.

#include <exception>
#include <iostream>
#include <span>
#include <string>

#include <loopyard/loopyard.hpp>

#include "../../plugins/fixtures/client.hpp"

namespace {

struct Echo : loopyard::Handler<loopyard::ByteView> {
  void on_read(Context& context, loopyard::ByteView data) override { context.write(data); }
};

// Linked plugins must be there before main, too.
loopyard::Engine engine;
loopyard::EventLoopGroup& workers = engine.add_group("workers", {.threads = 2});

}  // namespace

int main(int argc, char** argv) try {
  const loopyard::Server server = loopyard::ServerBootstrap(workers)
                                      .child_pipeline([](loopyard::Pipeline& p) { p.emplace_back<Echo>(); })
                                      .bind("127.0.0.1:0")
                                      .get();
  const sandbox::Client client(server.local_address().port);
  const auto echo = [&] {
    std::cout << client.echo("echoed on " + workers.transport_name() + " with " + workers.chooser_name()) << '\n';
  };
  echo();
  for (const std::string swap : std::span(argv + 1, argv + argc)) {
    const std::string name = swap.substr(swap.find('=') + 1);
    (swap.starts_with("chooser=") ? engine.swap_chooser(name) : engine.swap_transport(name)).get();
    echo();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
