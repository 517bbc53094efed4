// Sends each word to a server as a line, and prints what comes back:
//
//   loopyard serve manifests/echo.json &
//   example-coroutine-client 127.0.0.1:7000 one two

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include <loopyard/connection.hpp>
#include <loopyard/loopyard.hpp>

using namespace loopyard;
using namespace std::chrono_literals;

namespace {

Coroutine<> talk(std::string address, std::vector<std::string> words) {
  Connection server = co_await Connection::connect(std::move(address), 5s);
  for (const std::string& word : words) {
    const std::string line = word + "\n";
    if (const std::error_code error = co_await server.write(line, 5s)) throw std::system_error(error, "writing");
    const Received reply = co_await server.read_exactly(line.size(), 5s);
    if (!reply) throw std::system_error(reply.error, "reading");
    std::cout << reply.bytes.text();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw Error("usage: example-coroutine-client ADDRESS WORD...");
  Engine engine;
  EventLoopGroup& client = engine.add_group("client", {.threads = 1});
  spawn(client, talk, std::string(argv[1]), std::vector<std::string>(argv + 2, argv + argc)).get();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
