#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

namespace bench {

/// Appends the last `bytes` bytes of `number`, big-endian.
inline void append_number(std::string& to, std::uint64_t number, int bytes) {
  while (bytes-- > 0) to += static_cast<char>(number >> (8 * bytes));
}

/// A whole message in one frame. A client's has a `mask`.
inline void append_websocket_frame(std::string& to, bool is_text, std::string_view body, std::string_view mask) {
  const std::size_t size = body.size();
  append_number(to, is_text ? 0x81 : 0x82, 1);
  append_number(to, (mask.empty() ? 0 : 0x80) | (size < 126 ? size : size <= 0xffff ? 126 : 127), 1);
  if (size >= 126) append_number(to, size, size <= 0xffff ? 2 : 8);
  to.append(mask).append(body);
  if (mask.empty()) return;
  char* const masked = &to[to.size() - size];
  for (std::size_t at = 0; at < size; ++at) masked[at] = static_cast<char>(masked[at] ^ mask[at % 4]);
}

/// Requests and their replies, which differ from one to the next yet cost nothing to make: windows that slide over a
/// row of random messages.
class Payloads {
 public:
  struct Exchange {
    std::string_view request;
    std::string_view reply;  ///< Of a POST, the body alone.
  };

  /// A request is `count` messages with bodies of `size` bytes.
  Payloads(std::string_view protocol, std::size_t size, std::size_t count)
      : count_(count), windows_(std::clamp<std::size_t>(256 * 1024 / size, 2, 4093)) {
    const std::size_t messages = count + windows_ - 1;
    std::string letters(size + messages, '\0');
    std::ranges::generate(letters,
                          [random = std::minstd_rand()]() mutable { return static_cast<char>('0' + random() % 64); });
    for (std::size_t serial = 0; serial < messages; ++serial) add(protocol, {&letters[serial], size});
    request_bytes_ = requests_.size() / messages;
    reply_bytes_ = replies_.size() / messages;
  }

  [[nodiscard]] Exchange operator[](std::size_t serial) const {
    const std::string_view request(&requests_[serial % windows_ * request_bytes_], count_ * request_bytes_);
    if (replies_.empty()) return {request, request};
    return {request, {&replies_[serial % windows_ * reply_bytes_], count_ * reply_bytes_}};
  }

 private:
  void add(std::string_view protocol, std::string_view body) {
    if (protocol == "websocket" || protocol == "text") {
      append_websocket_frame(requests_, protocol == "text", body, "\x9e\x37\x79\xb9");
      return append_websocket_frame(replies_, protocol == "text", body, {});
    }
    if (protocol == "post") {
      requests_ += "POST /echo HTTP/1.1\r\nHost: bench\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n";
      replies_ += body;
    }
    if (protocol == "frames") append_number(requests_, body.size(), 4);
    requests_ += body;
    if (protocol == "lines") requests_ += '\n';
  }

  std::size_t count_;
  std::size_t windows_;
  std::size_t request_bytes_ = 0;
  std::size_t reply_bytes_ = 0;
  std::string requests_;
  std::string replies_;  // Empty if they are the requests.
};

}  // namespace bench
