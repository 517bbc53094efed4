#pragma once

// What the native peers share, so that they differ only in their event loops.

#include <fcntl.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "common/address.hpp"
#include "servers/server.hpp"

namespace bench {

constexpr std::size_t frame_header_size = sizeof(std::uint32_t);

/// Returns a non-blocking socket that is bound and, unless it is for UDP, listening. Prints its address.
inline int open_server_socket(const ServerArguments& arguments) {
  const Address address(arguments.address);
  if (arguments.service == Service::http) throw Unsupported("it has no HTTP server");
  const bool stream = arguments.service != Service::udp;
  const int fd = address.open_socket(stream ? SOCK_STREAM : SOCK_DGRAM);
  checked(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");
  checked(bind(fd, address.data(), address.size()), "bind");
  if (stream) checked(listen(fd, SOMAXCONN), "listen");
  if (address.is_unix()) {
    print_line(arguments.address);
  } else {
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    checked(getsockname(fd, reinterpret_cast<sockaddr*>(&bound), &size), "getsockname");
    print_line(inet_ntoa(bound.sin_addr) + (':' + std::to_string(ntohs(bound.sin_port))));
  }
  return fd;
}

/// Frames batched by hand: each frame of a read is decoded, then encoded into one buffer for one write.
class FrameBatcher {
 public:
  /// Returns the replies to the frames that `input` completes. They lie in `output`, which only ever grows.
  std::string_view reply_to(std::string_view input, std::string& output) {
    const bool resumed = !partial_.empty();
    if (resumed) input = partial_.append(input);
    if (output.size() < input.size()) output.resize(input.size());
    char* end = output.data();
    while (input.size() >= frame_header_size) {
      std::uint32_t header = 0;
      std::memcpy(&header, input.data(), frame_header_size);
      const std::string_view body = input.substr(frame_header_size, ntohl(header));
      if (body.size() < ntohl(header)) break;
      end = encode(body, end);
      input.remove_prefix(frame_header_size + body.size());
    }
    if (resumed) {
      partial_.erase(0, partial_.size() - input.size());
    } else {
      partial_ = input;
    }
    return {output.data(), end};
  }

 private:
  static char* encode(std::string_view body, char* out) {
    const std::uint32_t header = htonl(static_cast<std::uint32_t>(body.size()));
    std::memcpy(out, &header, frame_header_size);
    return std::ranges::copy(body, out + frame_header_size).out;
  }

  std::string partial_;
};

}  // namespace bench
