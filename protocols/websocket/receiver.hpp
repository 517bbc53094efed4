#pragma once

#include <wslay/wslay.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include <boost/beast/websocket/detail/mask.hpp>
#include <boost/beast/websocket/detail/utf8_checker.hpp>

#include <loopyard/detail/buffer.hpp>
#include <loopyard/websocket.hpp>

namespace loopyard::websocket {

/// Frames in, messages out. wslay judges each frame, one at a time so that it never runs past a pause. It sees a
/// control frame whole, since its check of a close's reason is wrong for one that comes in parts. It sees a data frame
/// without the payload, which it would take a byte at a time: Beast unmasks that and checks its UTF-8.
class ServerCodec::Receiver {
 public:
  struct Step {
    std::size_t used = 0;
    std::optional<Message> message{};  // lasts until the next step
    std::uint16_t failure = 0;         // a close code
  };

  Receiver();
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver() { wslay_event_context_free(wslay_); }

  /// One that is between messages serves any connection, so each thread keeps one between bursts.
  [[nodiscard]] static std::unique_ptr<Receiver> take();
  static void give_back(std::unique_ptr<Receiver> receiver) noexcept;

  Step read(ByteView input, std::size_t max_message_bytes);

  [[nodiscard]] std::size_t gathered_bytes() const noexcept { return data_.capacity(); }
  [[nodiscard]] bool is_between_messages() const noexcept { return !is_in_message_; }

 private:
  Step read_control(ByteView frame);
  Step read_payload(ByteView input, std::size_t header_bytes);
  bool gather(ByteView part);
  std::uint16_t judge(ByteView frame);

  static ssize_t give_input(wslay_event_context_ptr wslay, std::uint8_t* to, std::size_t room, int flags, void* self);
  static void take_message(wslay_event_context_ptr wslay, const wslay_event_on_msg_recv_arg* message, void* self);

  static thread_local std::unique_ptr<Receiver> spare;

  wslay_event_context_ptr wslay_ = nullptr;
  ByteView unread_;
  std::optional<Message> control_;  // which may come between a message's fragments
  std::array<std::byte, 125> control_room_{};

  loopyard::detail::Buffer data_;
  std::uint64_t payload_left_ = 0;
  boost::beast::websocket::detail::prepared_key mask_{};
  boost::beast::websocket::detail::utf8_checker utf8_;
  Opcode opcode_ = Opcode::binary;
  bool is_in_message_ = false;
  bool is_last_frame_ = false;
};

}  // namespace loopyard::websocket
