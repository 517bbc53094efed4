// A chat room: run `example-chat [ADDRESS]`, then `nc 127.0.0.1 7000` in two terminals.

#include <exception>
#include <iostream>

#include "chat.hpp"

int main(int argc, char** argv) try {
  chat::Room room;
  loopyard::Engine engine;
  loopyard::EventLoopGroup& workers = engine.add_group("workers", {.threads = 2});
  const loopyard::Server server = chat::serve(workers, room, argc > 1 ? argv[1] : "127.0.0.1:7000").get();
  std::cout << "listening on " << server.local_address().to_string() << '\n' << std::flush;
  workers.termination_future().wait();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
