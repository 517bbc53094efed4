#pragma once

// What every server is to the runner:
//
//   bench-NAME-server SERVICE ADDRESS [--loops N] [--transport NAME] [--strategy NAME] [--api coroutine]
//
// It binds ADDRESS, prints the bound address in the same form as its first line, and serves on N threads (one unless
// given), with TCP_NODELAY, until it is killed. Clients end their connections with a reset.
//
//   echo, udp   Bytes and datagrams come back.
//   frames      So do frames: a 4-byte big-endian length and then that many bytes, up to 16 MiB.
//   lines       So do lines, which end in a line feed and have up to 64 KiB.
//   http        `GET /plaintext` gives `Hello, World!`, with a content type and a date.
//   post        `POST /echo` gives its body, of up to 16 MiB, in the same way.
//   websocket   Messages of up to 16 MiB come back from `/ws`.

#include <csignal>
#include <string>

#include "common/program.hpp"

namespace bench {

enum class Service { echo, frames, lines, udp, http, post, websocket };

struct ServerArguments {
  Service service;
  std::string address;    ///< `127.0.0.1:0` or `unix:PATH`.
  std::string transport;  ///< Empty for the default. Peers have no choice of this or of the strategy.
  std::string strategy;
  std::size_t loops = 1;
  bool uses_coroutines = false;
  std::string identity{};  ///< For bench-NAME-tls: a PEM file with a certificate and its key.
};

inline Service parse_service(const std::string& name) {
  if (name == "echo") return Service::echo;
  if (name == "frames") return Service::frames;
  if (name == "lines") return Service::lines;
  if (name == "udp") return Service::udp;
  if (name == "http") return Service::http;
  if (name == "post") return Service::post;
  if (name == "websocket") return Service::websocket;
  throw std::invalid_argument("expected echo, frames, lines, udp, http, post or websocket, not " + name);
}

/// A server's whole `main`.
template <typename Serve>
int server_main(int argc, char** argv, const Serve& serve) {
  return exit_status_of([&] {
    const CommandLine line(
        argc, argv,
        "SERVICE ADDRESS [--loops N] [--transport NAME] [--strategy NAME] [--api coroutine] [--identity FILE]",
        {"--loops", "--transport", "--strategy", "--api", "--identity"});
    std::signal(SIGPIPE, SIG_IGN);
    serve(ServerArguments{parse_service(line.first()), line.second(), line.option("--transport"),
                          line.option("--strategy"), parse_number<std::size_t>(line.option("--loops", "1")),
                          line.option("--api") == "coroutine", line.option("--identity")});
  });
}

}  // namespace bench
