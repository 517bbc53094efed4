#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include <loopyard/http.hpp>
#include <loopyard/testing.hpp>

namespace http_tests {

using namespace loopyard;
using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

using Context = http::Handler::Context;

inline std::string get(std::string_view target = "/", std::string_view fields = "") {
  return "GET "s.append(target).append(" HTTP/1.1\r\nHost: h\r\n").append(fields).append("\r\n");
}

inline std::string post(std::string_view fields, std::string_view body = "", std::string_view target = "/") {
  return "POST" + get(target, fields).substr(3).append(body);
}

inline std::string ok(const std::string& body, const std::string& fields = "") {
  return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n" + fields + "\r\n" + body;
}

inline std::string without_dates(std::string text) {
  for (std::size_t at = 0; (at = text.find("\r\nDate: ", at)) != std::string::npos;) {
    text.erase(at, text.find("\r\n", at + 2) - at);
  }
  return text;
}

/// The far end of a server's pipeline, with no socket between.
class Peer : public loopyard::testing::EmbeddedChannel<ByteView, Nothing> {
 public:
  using EmbeddedChannel::EmbeddedChannel;

  /// Each returns what the server has sent since the last call, without `Date` lines.
  std::string send(std::string_view bytes) {
    if (channel().is_active()) write_inbound(ByteView(bytes));
    return received();
  }
  std::string send_and_wait(std::string_view bytes, Delay delay) {
    const std::string first = send(bytes);
    return first + wait(delay);
  }
  std::string wait(Delay delay) {
    advance_time(delay);
    return received();
  }
  std::string answer(const http::Response& response) {
    write_outbound(response);
    return received();
  }
  std::string received() { return without_dates(received_with_dates()); }

  std::string received_with_dates() {
    run_pending_tasks();
    std::string text;
    while (const auto bytes = read_outbound()) text += bytes->text();
    return text;
  }

  /// In pieces of 1 to `most` bytes.
  std::string send_split(std::string_view bytes, std::mt19937& random, std::size_t most) {
    std::string text;
    for (std::size_t size = 0; !bytes.empty(); bytes.remove_prefix(size)) {
      size = std::min<std::size_t>(1 + random() % most, bytes.size());
      text += send(bytes.substr(0, size));
    }
    return text;
  }

  [[nodiscard]] bool is_closed() const { return !channel().is_active(); }
};

/// Answers with the request's target, body and trailers.
inline PipelineInitializer mirror(const http::ServerOptions& options = {}) {
  return http::serve(
      [](const http::Request& request) {
        return request.reply().body(
            std::string(request.target).append(request.body.text()).append(request.trailers["T"]));
      },
      options);
}

/// Answers nothing.
inline PipelineInitializer keep_in(std::vector<http::OwnedRequest>& requests, const http::ServerOptions& options = {}) {
  return http::serve([&requests](Context&, const http::Request& request) { requests.push_back(request.to_owned()); },
                     options);
}

inline bool always(const http::Request& /*request*/) { return true; }

inline const std::string chunked = "Transfer-Encoding: chunked\r\n";
inline const std::string closing = "Connection: close\r\n";

}  // namespace http_tests
