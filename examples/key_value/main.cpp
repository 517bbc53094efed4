// A key-value store: run `example-key-value [ADDRESS]`, then
// `printf 'SET pet 3\ncat\nGET pet\n' | nc -w1 127.0.0.1 7000`.

#include <exception>
#include <iostream>

#include "key_value.hpp"

int main(int argc, char** argv) try {
  loopyard::Engine engine;
  loopyard::EventLoopGroup& workers = engine.add_group("workers", {.threads = 4});
  const loopyard::Server server = key_value::serve(workers, argc > 1 ? argv[1] : "127.0.0.1:7000").get();
  std::cout << "listening on " << server.local_address().to_string() << '\n' << std::flush;
  workers.termination_future().wait();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
