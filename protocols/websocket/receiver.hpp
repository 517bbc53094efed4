#pragma once

#include <wslay/wslay.h>

#include <cstdint>
#include <optional>
#include <string>

#include <loopyard/websocket.hpp>

namespace loopyard::websocket {

/// Frames in, messages out. wslay checks and unmasks. It is fed one frame at a time, so that it never runs past a
/// pause, and each control frame whole, since its check of a close's reason is wrong for one that comes in parts.
class ServerCodec::Receiver {
 public:
  struct Step {
    std::size_t used = 0;
    std::optional<Message> message{};  // lasts until the next step
    std::uint16_t failure = 0;         // a close code
  };

  explicit Receiver(std::size_t max_message_bytes);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver() { wslay_event_context_free(wslay_); }

  Step read(ByteView input);

  [[nodiscard]] std::size_t gathered_bytes() const noexcept { return data_.capacity(); }
  [[nodiscard]] bool is_between_messages() const noexcept { return frame_left_ == 0 && !is_in_message_; }

 private:
  std::uint16_t begin_frame(ByteView input);
  std::uint16_t feed(ByteView bytes);

  static ssize_t give_input(wslay_event_context_ptr wslay, std::uint8_t* to, std::size_t room, int flags, void* self);
  static void take_chunk(wslay_event_context_ptr wslay, const wslay_event_on_frame_recv_chunk_arg* chunk, void* self);
  static void take_message(wslay_event_context_ptr wslay, const wslay_event_on_msg_recv_arg* message, void* self);

  wslay_event_context_ptr wslay_ = nullptr;
  std::size_t max_message_bytes_;
  std::uint64_t frame_left_ = 0;  // header included
  ByteView unread_;
  std::string data_;
  std::string control_;  // which may come between a message's fragments
  std::optional<Message> complete_;
  bool is_control_ = false;
  bool is_in_message_ = false;
};

}  // namespace loopyard::websocket
