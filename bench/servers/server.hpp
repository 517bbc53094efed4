#pragma once

// What every server is to the runner:
//
//   bench-NAME-server echo|frames|udp|http ADDRESS [--transport NAME] [--strategy NAME] [--api coroutine]
//
// It binds ADDRESS, prints the bound address in the same form as its first line, and serves on one thread, with
// TCP_NODELAY, until it is killed. A frame is a 4-byte big-endian length and then that many bytes, up to 16 MiB.
// The http service answers `GET /plaintext` with `Hello, World!`, a content type and a date.
// Clients end their connections with a reset.

#include <csignal>
#include <string>

#include "common/program.hpp"

namespace bench {

enum class Service { echo, frames, udp, http };

struct ServerArguments {
  Service service;
  std::string address;    ///< `127.0.0.1:0` or `unix:PATH`.
  std::string transport;  ///< Empty for the default. Peers have no choice of this or of the strategy.
  std::string strategy;
  bool uses_coroutines = false;
  std::string identity{};  ///< For bench-NAME-tls: a PEM file with a certificate and its key.
};

inline Service parse_service(const std::string& name) {
  if (name == "echo") return Service::echo;
  if (name == "frames") return Service::frames;
  if (name == "udp") return Service::udp;
  if (name == "http") return Service::http;
  throw std::invalid_argument("expected echo, frames, udp or http, not " + name);
}

/// A server's whole `main`.
inline int server_main(int argc, char** argv, void (*serve)(const ServerArguments&)) {
  return exit_status_of([&] {
    const CommandLine line(
        argc, argv,
        "echo|frames|udp|http ADDRESS [--transport NAME] [--strategy NAME] [--api coroutine] [--identity FILE]",
        {"--transport", "--strategy", "--api", "--identity"});
    std::signal(SIGPIPE, SIG_IGN);
    serve({parse_service(line.first()), line.second(), line.option("--transport"), line.option("--strategy"),
           line.option("--api") == "coroutine", line.option("--identity")});
  });
}

}  // namespace bench
