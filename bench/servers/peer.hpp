#pragma once

// What the native peers share, so that they differ only in their event loops.

#include <fcntl.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <thread>

#include "common/address.hpp"
#include "servers/server.hpp"

namespace bench {

constexpr std::size_t frame_header_size = sizeof(std::uint32_t);

/// A peer's whole `main`. Each loop's thread calls `serve` with a non-blocking socket of its own, on the same port.
inline int peer_main(int argc, char** argv, void (*serve)(const ServerArguments&, int fd)) {
  return server_main(argc, argv, [serve](const ServerArguments& arguments) {
    if (arguments.service >= Service::http) throw Unsupported("it has no HTTP server");
    Address address(arguments.address);
    const auto open = [&] {
      const int fd =
          address.bind_socket(arguments.service == Service::udp ? SOCK_DGRAM : SOCK_STREAM, arguments.loops > 1);
      checked(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");
      return fd;
    };
    const int first = open();
    for (std::size_t loop = 1; loop < arguments.loops; ++loop) std::thread(serve, arguments, open()).detach();
    print_line(address.text());
    serve(arguments, first);
  });
}

/// Frames or lines batched by hand: each of a read is decoded, then encoded into one buffer for one write.
class FrameBatcher {
 public:
  /// Returns the replies to the frames that `input` completes. They lie in `output`, which only ever grows.
  std::string_view reply_to(Service service, std::string_view input, std::string& output) {
    const bool resumed = !partial_.empty();
    if (resumed) input = partial_.append(input);
    if (output.size() < input.size()) output.resize(input.size());
    const char* const end =
        service == Service::lines ? echo_lines(input, output.data()) : echo_frames(input, output.data());
    if (resumed) {
      partial_.erase(0, partial_.size() - input.size());
    } else {
      partial_ = input;
    }
    return {output.data(), end};
  }

 private:
  /// This and `echo_lines` leave in `input` what is not whole, and return the end of what they wrote.
  static char* echo_frames(std::string_view& input, char* out) {
    std::string_view rest = input;
    while (rest.size() >= frame_header_size) {
      std::uint32_t header = 0;
      std::memcpy(&header, rest.data(), frame_header_size);
      const std::string_view body = rest.substr(frame_header_size, ntohl(header));
      if (body.size() < ntohl(header)) break;
      header = htonl(static_cast<std::uint32_t>(body.size()));
      std::memcpy(out, &header, frame_header_size);
      out = std::ranges::copy(body, out + frame_header_size).out;
      rest.remove_prefix(frame_header_size + body.size());
    }
    input = rest;
    return out;
  }

  static char* echo_lines(std::string_view& input, char* out) {
    std::string_view rest = input;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
      const std::string_view line = rest.substr(0, end);
      out = std::copy_n(line.data(), line.size() - (line.ends_with('\r') ? 1 : 0), out);
      *out++ = '\n';
    }
    input = rest;
    return out;
  }

  std::string partial_;
};

}  // namespace bench
