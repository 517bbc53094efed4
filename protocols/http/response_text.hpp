#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include <loopyard/http/response.hpp>

namespace loopyard::http {

/// How a response's body is marked off on the wire.
enum class Framing : std::uint8_t {
  dropped,  // HEAD, or a status that has no body
  counted,
  chunked,
  until_close,
};

/// A response as bytes, in the order that they are sent. One that is small is all in `front`.
class ResponseText {
 public:
  /// For a whole response, or the head of a streamed one.
  ResponseText(const Response& response, bool keep_alive);

  /// For a piece or the end of a streamed one.
  ResponseText(const Response& response, Framing framing);

  [[nodiscard]] static Framing framing_of(const Response& head) noexcept;

  [[nodiscard]] ByteView front() const noexcept { return {start_, static_cast<std::size_t>(cursor_ - start_)}; }
  ByteView body;
  ByteView back;

 private:
  void put(std::string_view text) noexcept;
  void put_number(std::uint64_t number, int base) noexcept;
  void put_body(const Response& response, Framing framing) noexcept;

  std::array<char, 1024> room_;
  std::vector<char> more_room_;
  char* start_ = room_.data();
  char* cursor_ = start_;
};

}  // namespace loopyard::http
