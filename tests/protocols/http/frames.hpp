#pragma once

#include <cstdint>
#include <string>

#include "support.hpp"

// WebSocket as it is on the wire.

namespace http_tests::frames {

inline constexpr int more = 0x00, text = 0x01, binary = 0x02, last = 0x80, close = 0x88, ping = 0x89, pong = 0x8a;

inline std::string big_endian(std::uint64_t number, int bytes) {
  std::string result;
  while (bytes-- > 0) result += static_cast<char>(number >> (8 * bytes));
  return result;
}

/// As a server sends it.
inline std::string frame(int first, const std::string& payload) {
  const std::size_t size = payload.size();
  const std::string length = size < 126     ? big_endian(size, 1)
                             : size < 65536 ? "\x7e" + big_endian(size, 2)
                                            : "\x7f" + big_endian(size, 8);
  return static_cast<char>(first) + length + payload;
}

inline std::string masked(int first, std::string payload) {
  const std::string key = "\x12\xf4\x56\x98";
  std::string header = frame(first, payload);
  header.resize(header.size() - payload.size());
  header[1] = static_cast<char>(header[1] | 0x80);
  for (std::size_t i = 0; i < payload.size(); ++i) payload[i] = static_cast<char>(payload[i] ^ key[i % 4]);
  return header + key + payload;
}

inline std::string code(std::uint16_t number) { return big_endian(number, 2); }

// The key and its proof are those of RFC 6455.
inline const std::string handshake =
    get("/",
        "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n");
inline const std::string accepted =
    "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\nConnection: Upgrade\r\n\r\n";

}  // namespace http_tests::frames
