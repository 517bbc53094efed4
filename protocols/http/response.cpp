#include <charconv>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <stdexcept>
#include <string>

#include <fmt/format.h>

#include "request_reader.hpp"
#include "response_text.hpp"

namespace loopyard::http {
namespace {

/// The `Date` line, which each thread makes once a second.
std::string_view date_line() {
  struct Cached {
    std::time_t second = -1;
    std::size_t size = 0;
    std::array<char, 48> text{};
  };
  constinit thread_local Cached cached;
  if (const std::time_t now = std::time(nullptr); now != cached.second) [[unlikely]] {
    constexpr const char* days = "SunMonTueWedThuFriSat";  // strftime's would follow the locale
    constexpr const char* months = "JanFebMarAprMayJunJulAugSepOctNovDec";
    std::tm utc{};
    ::gmtime_r(&now, &utc);
    // Not fmt::format_to_n, which clang 19 cannot link against an fmt 9 that g++ built.
    cached.size = static_cast<std::size_t>(std::snprintf(cached.text.data(), cached.text.size(),
                                                         "Date: %.3s, %02d %.3s %04d %02d:%02d:%02d GMT\r\n",
                                                         days + 3 * utc.tm_wday, utc.tm_mday, months + 3 * utc.tm_mon,
                                                         utc.tm_year + 1900, utc.tm_hour, utc.tm_min, utc.tm_sec));
    cached.second = now;
  }
  return {cached.text.data(), cached.size};
}

bool has_body(int status) { return status >= 200 && status != 204 && status != 304; }

constexpr std::size_t most_added_bytes = 256;  // the status line, the codec's own fields and a chunk's marks
constexpr std::size_t most_copied_bytes = 512;

}  // namespace

void Response::refuse_status(int status) {
  throw std::invalid_argument(fmt::format("a status must be from 100 to 599, not {}", status));
}

void Response::refuse_header(std::string_view name) {
  throw std::invalid_argument(fmt::format(
      "header {:?} is refused: a name must be a token, a value must have no control character, and the codec itself "
      "writes Content-Length, Transfer-Encoding and Connection, as body, stream, close and upgrade tell it",
      name));
}

char* detail::FieldLines::extend_rest(std::size_t size) {
  rest_.resize(rest_.size() + size);
  return rest_.data() + rest_.size() - size;
}

Response& Response::upgrade(PipelineInitializer next) & {
  if (!next || !exchange_.may_upgrade || (status_ != 101 && status_ / 100 != 2)) {
    throw std::invalid_argument("an upgrade needs an initializer, and a 101 to an Upgrade or a 2xx to a CONNECT");
  }
  next_ = std::make_shared<const PipelineInitializer>(std::move(next));
  return *this;
}

Response Response::to_owned() const {
  Response copy = *this;
  if (!owner_ && !body_.empty()) copy.body(std::string(body_.text()));
  return copy;
}

Framing ResponseText::framing_of(const Response& head) noexcept {
  if (head.exchange_.is_head || !has_body(head.status_) || head.next_) return Framing::dropped;
  if (head.kind_ == Response::Kind::whole || head.length_ != Response::unknown_length) return Framing::counted;
  return head.exchange_.is_http_1_0 ? Framing::until_close : Framing::chunked;
}

ResponseText::ResponseText(const Response& response, bool keep_alive) {
  static_assert(sizeof room_ >= detail::FieldLines::room_bytes + most_added_bytes + most_copied_bytes);
  if (!response.fields_.rest().empty()) {
    more_room_.resize(room_.size() + response.fields_.rest().size());
    start_ = cursor_ = more_room_.data();
  }
  if (response.status_ == 200) {
    put("HTTP/1.1 200 OK\r\n");
  } else {
    put("HTTP/1.1 ");
    put_number(response.status_, 10);
    put(" ");
    put(reason_phrase(response.status_));
    put("\r\n");
  }
  if (!response.has_date_ && response.status_ >= 200) put(date_line());
  put(response.fields_.first());
  put(response.fields_.rest());

  const std::uint64_t length = response.kind_ == Response::Kind::whole ? response.body_.size() : response.length_;
  if (has_body(response.status_) && !response.next_) {
    if (length != Response::unknown_length) {
      put("Content-Length: ");
      put_number(length, 10);
      put("\r\n");
    } else if (!response.exchange_.is_http_1_0) {
      put("Transfer-Encoding: chunked\r\n");
    }
  }
  if (response.status_ == 101) {
    put("Connection: Upgrade\r\n");
  } else if (response.status_ >= 200 && !response.next_) {
    if (response.status_ == 426) put("Connection: Upgrade\r\n");
    if (!keep_alive) put("Connection: close\r\n");
    if (keep_alive && response.exchange_.is_http_1_0) put("Connection: keep-alive\r\n");
  }
  put("\r\n");
  put_body(response, framing_of(response));
}

ResponseText::ResponseText(const Response& response, Framing framing) { put_body(response, framing); }

void ResponseText::put_body(const Response& response, Framing framing) noexcept {
  if (framing == Framing::dropped) return;
  if (response.kind_ != Response::Kind::end) body = response.body_;
  if (framing == Framing::chunked) {
    if (response.kind_ == Response::Kind::end) return put("0\r\n\r\n");
    if (body.empty()) return;  // an empty chunk would end the body
    put_number(body.size(), 16);
    put("\r\n");
    back = "\r\n";
  }
  if (body.size() > most_copied_bytes) return;
  put(std::exchange(body, {}).text());
  put(std::exchange(back, {}).text());
}

inline void ResponseText::put(std::string_view text) noexcept {
  if (text.empty()) return;
  char* const at = std::exchange(cursor_, cursor_ + text.size());
  std::memcpy(at, text.data(), text.size());
}

inline void ResponseText::put_number(std::uint64_t number, int base) noexcept {
  cursor_ = std::to_chars(cursor_, cursor_ + 20, number, base).ptr;
}

}  // namespace loopyard::http
