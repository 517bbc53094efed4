#include "receiver.hpp"

#include <algorithm>
#include <cstring>
#include <new>

namespace loopyard::websocket {

ServerCodec::Receiver::Receiver(std::size_t max_message_bytes) : max_message_bytes_(max_message_bytes) {
  wslay_event_callbacks callbacks{};
  callbacks.recv_callback = give_input;
  callbacks.on_frame_recv_chunk_callback = take_chunk;
  callbacks.on_msg_recv_callback = take_message;
  // The codec writes every frame itself, straight from the caller's bytes. wslay's own answers only tell its verdict.
  callbacks.send_callback = [](wslay_event_context_ptr, const std::uint8_t*, std::size_t size, int, void*) {
    return static_cast<ssize_t>(size);
  };
  if (wslay_event_context_server_init(&wslay_, &callbacks, this) != 0) throw std::bad_alloc();
  wslay_event_config_set_no_buffering(wslay_, 1);
  wslay_event_config_set_max_recv_msg_length(wslay_, UINT64_MAX);
}

ServerCodec::Receiver::Step ServerCodec::Receiver::read(ByteView input) {
  if (frame_left_ == 0) {
    const std::uint16_t failure = begin_frame(input);
    if (frame_left_ == 0) return {.failure = failure};
  }
  input = input.first(frame_left_);
  frame_left_ -= input.size();
  if (const std::uint16_t failure = feed(input)) return {.failure = failure};
  return {input.size(), std::exchange(complete_, {})};
}

/// Finds where the frame ends, if enough of it is here. Returns a close code, or zero.
std::uint16_t ServerCodec::Receiver::begin_frame(ByteView input) {
  if (input.size() < 2) return 0;
  const auto byte = [&](std::size_t index) { return std::to_integer<std::uint64_t>(input[index]); };
  is_control_ = (byte(0) & 0x08) != 0;
  std::uint64_t length = byte(1) & 0x7f;
  const bool is_masked = (byte(1) & 0x80) != 0;
  const bool is_half_a_code = (byte(0) & 0x0f) == WSLAY_CONNECTION_CLOSE && length == 1;
  if (!is_masked || is_half_a_code || (is_control_ && length > 125)) return close_code::protocol_error;

  const std::size_t length_bytes = length == 127 ? 8 : length == 126 ? 2 : 0;
  const std::size_t header = 2 + length_bytes + 4;
  if (input.size() < header + (is_control_ ? length : 0)) return 0;
  if (length_bytes != 0) length = 0;
  for (std::size_t i = 0; i < length_bytes; ++i) length = length << 8 | byte(2 + i);
  if (length > INT64_MAX) return close_code::protocol_error;

  if (is_control_) {
    control_.clear();
  } else {
    if (!std::exchange(is_in_message_, true)) data_.clear();
    if (length > max_message_bytes_ - data_.size()) return close_code::too_large;
  }
  frame_left_ = header + length;
  return 0;
}

/// Returns a close code, or zero.
std::uint16_t ServerCodec::Receiver::feed(ByteView bytes) {
  // The room is made here, so that nothing throws inside wslay.
  std::string& payload = is_control_ ? control_ : data_;
  if (const std::size_t needed = payload.size() + bytes.size(); needed > payload.capacity()) {
    payload.reserve(std::max(needed, 2 * payload.capacity()));
  }

  for (unread_ = bytes; !unread_.empty() && wslay_event_get_read_enabled(wslay_) != 0;) {
    const int result = wslay_event_recv(wslay_);
    if (result == WSLAY_ERR_NOMEM) throw std::bad_alloc();
    if (result != 0) return close_code::protocol_error;
  }
  if (wslay_event_want_write(wslay_) == 0) return 0;
  wslay_event_send(wslay_);
  const bool has_failed = wslay_event_get_close_sent(wslay_) != 0 && wslay_event_get_close_received(wslay_) == 0;
  return has_failed ? wslay_event_get_status_code_sent(wslay_) : 0;
}

ssize_t ServerCodec::Receiver::give_input(wslay_event_context_ptr wslay, std::uint8_t* to, std::size_t room,
                                          int /*flags*/, void* self) {
  ByteView& unread = static_cast<Receiver*>(self)->unread_;
  const ByteView given = unread.first(room);
  if (given.empty()) {
    wslay_event_set_error(wslay, WSLAY_ERR_WOULDBLOCK);
    return -1;
  }
  std::memcpy(to, given.data(), given.size());
  unread = unread.skip(given.size());
  return static_cast<ssize_t>(given.size());
}

void ServerCodec::Receiver::take_chunk(wslay_event_context_ptr /*wslay*/,
                                       const wslay_event_on_frame_recv_chunk_arg* chunk, void* self) {
  Receiver& receiver = *static_cast<Receiver*>(self);
  (receiver.is_control_ ? receiver.control_ : receiver.data_).append(ByteView(chunk->data, chunk->data_length).text());
}

void ServerCodec::Receiver::take_message(wslay_event_context_ptr /*wslay*/, const wslay_event_on_msg_recv_arg* message,
                                         void* self) {
  Receiver& receiver = *static_cast<Receiver*>(self);
  const auto opcode = static_cast<Opcode>(message->opcode);
  const ByteView payload = receiver.is_control_ ? receiver.control_ : receiver.data_;
  receiver.complete_ = {opcode, opcode == Opcode::close ? payload.skip(2) : payload, message->status_code};
  if (!receiver.is_control_) receiver.is_in_message_ = false;
}

}  // namespace loopyard::websocket
