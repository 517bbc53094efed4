// The codec must agree with a plain model of RFC 6455, in what it reads and in what it sends.

#include <loopyard/http.hpp>
#include <loopyard/websocket.hpp>

#include "stream.hpp"

namespace fuzz {
namespace {

enum class Utf8 { valid, unfinished, invalid };

Utf8 judge_utf8(std::string_view rest) {
  while (!rest.empty()) {
    const std::uint64_t lead = from_big_endian(take(rest, 1));
    if (lead < 0x80) continue;
    if (lead < 0xc2 || lead > 0xf4) return Utf8::invalid;
    std::uint64_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    std::uint64_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (int left = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3; left > 0; --left) {
      if (rest.empty()) return Utf8::unfinished;
      const std::uint64_t byte = from_big_endian(take(rest, 1));
      if (byte < std::exchange(least, 0x80) || byte > std::exchange(most, 0xbf)) return Utf8::invalid;
    }
  }
  return Utf8::valid;
}

std::string masked(std::string_view payload, std::string_view mask) {
  std::string bytes(payload);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(bytes[i] ^ mask[i % 4]);
  return bytes;
}

/// A client's frames have a mask, and a server's have none.
std::string wire_frame(std::uint64_t first_byte, std::string_view payload, std::string_view mask = {}) {
  const std::size_t size = payload.size();
  const std::size_t short_size = size < 126 ? size : size < 65'536 ? 126 : 127;
  return to_big_endian(first_byte << 8 | (mask.empty() ? 0 : 0x80) | short_size, 2) +
         to_big_endian(size, size < 126      ? 0
                             : size < 65'536 ? 2
                                             : 8)
             .append(mask) +
         (mask.empty() ? std::string(payload) : masked(payload, mask));
}

std::string message_event(std::uint64_t opcode, std::string_view payload) {
  return frame_event(std::to_string(opcode).append(" ").append(payload));
}

std::string closed_event(std::uint64_t code, std::string_view reason) {
  return "closed " + std::to_string(code).append(" ").append(reason);
}

/// What an echo server does with a stream, up to the first frame that is wrong or incomplete.
class EchoModel {
 public:
  enum class Step { taken, wrong, incomplete, ended };

  EchoModel(std::string_view bytes, std::size_t limit) : rest_(bytes), limit_(limit) {
    while (last_step == Step::taken) last_step = take_frame();
  }

  Outcome outcome;
  Step last_step = Step::taken;

 private:
  Step take_frame() {
    if (rest_.empty() || outcome.is_closed) return Step::ended;
    if (rest_.size() < 2) return Step::incomplete;
    const std::uint64_t first = from_big_endian(take(rest_, 1));
    const std::uint64_t second = from_big_endian(take(rest_, 1));
    if (second < 0x80) return Step::wrong;
    const std::size_t size_bytes = second == 0xff ? 8 : second == 0xfe ? 2 : 0;
    const std::uint64_t size = size_bytes == 0 ? second - 0x80 : from_big_endian(take(rest_, size_bytes));
    const std::string_view mask = take(rest_, 4);
    if (mask.size() < 4) return Step::incomplete;
    const bool is_control = (first & 8) != 0;
    if (size > (is_control ? 125 : limit_ - message_.size())) return Step::wrong;  // before its payload comes
    if (size > rest_.size()) return Step::incomplete;
    if (size_bytes != 0 && size < (size_bytes == 2 ? 126 : 65'536)) return Step::wrong;
    const std::string payload = masked(take(rest_, size), mask);
    return is_control ? take_control(first, payload) : take_data(first >= 0x80, first & 0x7f, payload);
  }

  Step take_data(bool is_last, std::uint64_t opcode, const std::string& payload) {
    if (opcode > 2 || (opcode == 0) == (opcode_ == 0)) return Step::wrong;
    opcode_ += opcode;
    message_ += payload;
    const Utf8 text = opcode_ == 1 ? judge_utf8(message_) : Utf8::valid;
    if (text == Utf8::invalid || (is_last && text != Utf8::valid)) return Step::wrong;
    if (!is_last) return Step::taken;
    outcome.events.push_back(message_event(opcode_, message_));
    outcome.sent += wire_frame(0x80 | std::exchange(opcode_, 0), std::exchange(message_, {}));
    return Step::taken;
  }

  Step take_control(std::uint64_t first, std::string_view payload) {
    if (first < 0x88 || first > 0x8a) return Step::wrong;
    if (first == 0x89) outcome.sent += wire_frame(0x8a, payload);
    if (first == 0x8a) outcome.events.push_back("pong " + std::string(payload));
    if (first != 0x88) return Step::taken;

    std::string_view reason = payload;
    const std::uint64_t code = payload.empty() ? 1005 : from_big_endian(take(reason, 2));
    const bool is_code = (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1011) || code - 3000 < 2000;
    if ((!payload.empty() && !is_code) || judge_utf8(reason) != Utf8::valid) return Step::wrong;
    outcome.events.push_back(closed_event(code, reason));
    outcome.sent += wire_frame(0x88, payload);
    outcome.is_closed = true;
    return Step::taken;
  }

  std::string_view rest_;
  std::size_t limit_;
  std::uint64_t opcode_ = 0;  // of the message that has begun
  std::string message_;
};

struct EchoScribe final : websocket::Handler {
  explicit EchoScribe(Pass& its_pass) : pass(its_pass) {}

  void on_read(Context& context, websocket::Message message) override {
    context.write(message);
    pass.note(context, message_event(static_cast<std::uint64_t>(message.opcode), message.data.text()));
  }
  void on_user_event(Context& context, const std::any& event) override {
    if (const auto* pong = std::any_cast<websocket::Pong>(&event)) {
      pass.note(context, "pong " + std::string(pong->data.text()));
    } else if (const auto* closed = std::any_cast<websocket::Closed>(&event)) {
      pass.note(context, closed_event(closed->code, closed->reason));
    }
  }
  void on_error(Context& context, const Failure& failure) override { pass.note(context, failure); }

  Pass& pass;
};

bool check_handshake(const StreamInput& input, const websocket::Options& options) {
  std::vector<http::OwnedRequest> granted;
  const auto handlers = [&](Pipeline& pipeline, Pass& pass) {
    const auto echo = [&pass](Pipeline& upgraded) { upgraded.emplace_back<EchoScribe>(pass); };
    http::serve([&, echo](http::Handler::Context& context, const http::Request& request) {
      http::Response response = websocket::accept(request, echo, options);
      if (response.status() == 101) granted.push_back(request.to_owned());
      pass.sooner_or_later([response = std::move(response), later = context.retain()] { later->write(response); });
    })(pipeline);
  };
  const Outcome outcome = run_at_any_pace(handlers, input);
  for (const http::OwnedRequest& request : granted) {
    const std::string_view key = request->headers["Sec-WebSocket-Key"];
    const std::size_t digits =
        key.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    require(digits == 22 && key.substr(digits) == "==", "a key is 16 bytes in base64", key);
    require(request->method == "GET" && !request->exchange.is_http_1_0, "a handshake is a GET of HTTP/1.1");
    require(request->headers.has_token("Connection", "upgrade"), "a handshake asks to upgrade the connection");
  }
  require(!granted.empty() || outcome.events.empty(), "no frame is read without a handshake");
  return has_frame(outcome);
}

bool check_websocket(std::string_view text) {
  StreamInput input(text);
  const bool has_handshake = input.flag();
  const websocket::Options options{.max_message_bytes = input.one_of<std::size_t>({16 << 20, 0, 5, 130})};
  if (has_handshake) return check_handshake(input, options);

  const Outcome outcome = run_at_any_pace(
      [&](Pipeline& pipeline, Pass& pass) {
        pipeline.emplace_back<websocket::ServerCodec>(options);
        pipeline.emplace_back<EchoScribe>(pass);
      },
      input);

  // A frame may be wrong in several ways, and be known as wrong before it is complete.
  EchoModel model(input.bytes(), options.max_message_bytes);
  using Step = EchoModel::Step;
  if (model.last_step == Step::wrong || (model.last_step == Step::incomplete && outcome.is_closed)) {
    std::uint64_t code = websocket::close_code::protocol_error;
    for (const std::uint64_t other : {websocket::close_code::invalid_text, websocket::close_code::too_large}) {
      if (outcome.sent.ends_with(to_big_endian(other, 2))) code = other;
    }
    model.outcome.events.push_back(closed_event(code, ""));
    model.outcome.sent += wire_frame(0x88, to_big_endian(code, 2));
    model.outcome.is_closed = true;
  }
  require_same(outcome, model.outcome, "the codec agrees with its model");
  return has_frame(outcome);
}

}  // namespace

Target websocket_target() {
  const auto seed = StreamInput::seed;
  const std::string clear(4, '\0');
  const auto frame = [&](std::uint64_t first, const std::string& payload) { return wire_frame(first, payload, clear); };
  const std::string handshake =
      "GET / HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
      "Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n\r\n";
  const std::string fragments = frame(0x01, "caf\xc3") + frame(0x89, "ping") + frame(0x80, "\xa9 \xf0\x9f\x99\x82");
  return {"websocket",
          check_websocket,
          {seed("", wire_frame(0x81, "hello", "mask") + frame(0x8a, "pong") + frame(0x88, "\x03\xe8good\xc3\xa9")),
           seed("", fragments + frame(0x82, "") + frame(0x88, "")), seed("02", fragments),
           seed("02", frame(0x02, "at ") + frame(0x80, "it")), seed("02", frame(0x02, "one") + frame(0x80, "two")),
           seed("03", frame(0x82, std::string(126, 'x'))), seed("", frame(0x81, "\xed\xa0\x80")),
           seed("", "\x82\xff\0\0\0\0\0\1\0\0mask"s), seed("1", handshake + fragments),
           seed("1", "GET / HTTP/1.1\r\nHost: h\r\n\r\n" + handshake)},
          {frame(0x89, ""), frame(0x8a, ""), frame(0x01, ""), frame(0x00, "x"), frame(0x80, ""), "\x88\x82" + clear,
           "\xe2\x82\xac", "\xf4\x8f\xbf\xbf", "\r\n", ", ", "Content-Length: 1\r\n", "Connection: close\r\n"}};
}

}  // namespace fuzz
