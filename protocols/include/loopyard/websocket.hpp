#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <loopyard/byte_decoder.hpp>
#include <loopyard/http/request.hpp>

namespace loopyard::websocket {

enum class Opcode : std::uint8_t { text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

/// The close codes that the codec itself uses. A program may also send its own, from 3000 to 4999.
namespace close_code {
inline constexpr std::uint16_t normal = 1000;
inline constexpr std::uint16_t going_away = 1001;
inline constexpr std::uint16_t protocol_error = 1002;
inline constexpr std::uint16_t none_given = 1005;  ///< Never sent.
inline constexpr std::uint16_t abnormal = 1006;    ///< Never sent: the connection ended with no close frame.
inline constexpr std::uint16_t invalid_text = 1007;
inline constexpr std::uint16_t too_large = 1009;
}  // namespace close_code

struct OwnedMessage;

/// A whole message, whose data is borrowed. Handlers read only text and binary ones, and may write any.
struct Message {
  Opcode opcode = Opcode::binary;
  ByteView data;
  std::uint16_t code = 0;  ///< Of a close.

  /// `utf8` must be valid, which is not checked.
  [[nodiscard]] static Message text(ByteView utf8) noexcept { return {Opcode::text, utf8}; }
  [[nodiscard]] static Message binary(ByteView bytes) noexcept { return {Opcode::binary, bytes}; }

  /// Up to 125 bytes, which come back in a `Pong`.
  [[nodiscard]] static Message ping(ByteView bytes = {}) noexcept { return {Opcode::ping, bytes}; }

  /// Begins the closing handshake. The reason has up to 123 bytes.
  [[nodiscard]] static Message close(std::uint16_t code = close_code::normal, ByteView reason = {}) noexcept {
    return {Opcode::close, reason, code};
  }

  [[nodiscard]] OwnedMessage to_owned() const;
};

struct OwnedMessage {
  Opcode opcode;
  Bytes data;
  std::uint16_t code;

  operator Message() const noexcept { return {opcode, data, code}; }
};

inline OwnedMessage Message::to_owned() const { return {opcode, loopyard::detail::own(data), code}; }

/// A user event.
struct Pong {
  Bytes data;
};

/// A user event, given once as the connection ends: with the peer's close frame, or the code that it was failed with.
struct Closed {
  std::uint16_t code;
  std::string reason;
};

/// A timeout of zero is no limit.
struct Options {
  /// For a whole message, however it is fragmented. Past it, the close code is 1009.
  std::size_t max_message_bytes = 16 << 20;

  /// A peer that is silent for one interval is pinged, and after a second one is closed with 1001.
  Duration ping_interval = std::chrono::seconds(60);

  /// How long the peer has to answer a close frame.
  Duration close_timeout = std::chrono::seconds(5);
};

/// The server's end of a WebSocket, after its handshake. It joins fragments, checks UTF-8, and answers pings and
/// closes. Closing the channel sends code 1000 first, and draining 1001.
class ServerCodec final : public ByteDecoder<Message, Message, ByteView> {
 public:
  explicit ServerCodec(const Options& options = {});
  ~ServerCodec() override;

  void on_added(Context& context) override;
  void on_active(Context& context) override;
  void on_read_complete(Context& context) override;
  void on_input_shutdown(Context& context) override;
  void on_draining(Context& context) override;
  void on_inactive(Context& context) override;
  void on_write(Context& context, Message message) override;
  void on_confirm(Context& context, const Promise<void>& written) override;
  void on_close(Context& context) override;

 private:
  class Receiver;

  std::size_t decode(Context& context, ByteView input) override;
  [[nodiscard]] std::size_t gathered_bytes() const noexcept override;
  void drop_gathered() noexcept override;
  void send(Context& context, const Message& message);
  void finish(Context& context, std::uint16_t code, ByteView reason = {});
  void report(Context& context, std::uint16_t code, ByteView reason);
  void watch_silence(Context& context);

  Options options_;
  std::unique_ptr<Receiver> receiver_;  // only during a burst or a message, since it is 8 KiB
  std::uint8_t silent_intervals_ = 0;
  bool is_watching_ = false;
  bool is_draining_ = false;
  bool close_sent_ = false;
  bool dropped_last_write_ = false;
  bool is_finishing_ = false;
  bool is_over_ = false;
};

using Handler = loopyard::Handler<Message>;

/// Answers a handshake. If it is valid, the 101 puts a `ServerCodec` in the place of HTTP, and `handlers` adds what
/// follows it. If not, the answer is a 400, 405 or 426 that says why. Check `Origin` first, and add the subprotocol
/// that you choose with `header("Sec-WebSocket-Protocol", name)`.
[[nodiscard]] http::Response accept(const http::Request& request, PipelineInitializer handlers,
                                    const Options& options = {});

}  // namespace loopyard::websocket
