#include "receiver.hpp"

#include <algorithm>
#include <cstring>
#include <new>

namespace loopyard::websocket {

thread_local std::unique_ptr<ServerCodec::Receiver> ServerCodec::Receiver::spare;

ServerCodec::Receiver::Receiver() {
  wslay_event_callbacks callbacks{};
  callbacks.recv_callback = give_input;
  callbacks.on_msg_recv_callback = take_message;
  // The codec writes every frame itself, straight from the caller's bytes. wslay's own answers only tell its verdict.
  callbacks.send_callback = [](wslay_event_context_ptr, const std::uint8_t*, std::size_t size, int, void*) {
    return static_cast<ssize_t>(size);
  };
  if (wslay_event_context_server_init(&wslay_, &callbacks, this) != 0) throw std::bad_alloc();
  wslay_event_config_set_no_buffering(wslay_, 1);
}

std::unique_ptr<ServerCodec::Receiver> ServerCodec::Receiver::take() {
  return spare ? std::move(spare) : std::make_unique<Receiver>();
}

void ServerCodec::Receiver::give_back(std::unique_ptr<Receiver> receiver) noexcept {
  if (wslay_event_want_read(receiver->wslay_) == 0) return;  // it has seen a close or a breach
  receiver->data_ = {};
  spare = std::move(receiver);
}

ServerCodec::Receiver::Step ServerCodec::Receiver::read(ByteView input, std::size_t max_message_bytes) {
  constexpr Step breach{.failure = close_code::protocol_error};
  if (payload_left_ != 0) return read_payload(input, 0);
  if (input.size() < 2) return {};
  const auto byte = [&](std::size_t index) { return std::to_integer<std::uint8_t>(input[index]); };
  std::uint64_t length = byte(1) & 0x7fU;
  if ((byte(1) & 0x80) == 0) return breach;  // it is not masked

  const std::size_t length_bytes = length == 127 ? 8 : length == 126 ? 2 : 0;
  const std::size_t header_bytes = 2 + length_bytes + mask_.size();
  const auto opcode = static_cast<Opcode>(byte(0) & 0x0f);
  if (opcode >= Opcode::close) {
    if (length > control_room_.size() || (opcode == Opcode::close && length == 1)) return breach;
    return input.size() < header_bytes + length ? Step() : read_control(input.first(header_bytes + length));
  }

  if (input.size() < header_bytes) return {};
  if (length_bytes != 0) {
    length = 0;
    for (std::size_t i = 0; i < length_bytes; ++i) length = length << 8 | byte(2 + i);
    if (length < (length_bytes == 2 ? 126U : 0x10000U) || length > INT64_MAX) return breach;
  }
  if (!std::exchange(is_in_message_, true)) {
    data_.clear();
    opcode_ = opcode;
  }
  if (length > max_message_bytes - data_.size()) return {.failure = close_code::too_large};
  const std::array<std::uint8_t, 6> emptied{byte(0), 0x80};
  if (const std::uint16_t failure = judge(emptied)) return {.failure = failure};

  std::memcpy(mask_.data(), input.data() + header_bytes - mask_.size(), mask_.size());
  is_last_frame_ = (byte(0) & 0x80) != 0;
  payload_left_ = length;
  return read_payload(input, header_bytes);
}

ServerCodec::Receiver::Step ServerCodec::Receiver::read_control(ByteView frame) {
  if (const std::uint16_t failure = judge(frame)) return {.failure = failure};
  return {frame.size(), std::exchange(control_, {})};
}

ServerCodec::Receiver::Step ServerCodec::Receiver::read_payload(ByteView input, std::size_t header_bytes) {
  const ByteView part = input.skip(header_bytes).first(payload_left_);
  payload_left_ -= part.size();
  const bool is_whole = is_last_frame_ && payload_left_ == 0;

  if (!part.empty() && !gather(part)) return {.failure = close_code::invalid_text};
  if (is_whole && !utf8_.finish()) return {.failure = close_code::invalid_text};
  if (!is_whole) return {header_bytes + part.size()};
  is_in_message_ = false;
  return {header_bytes + part.size(), Message{opcode_, data_.view()}};
}

/// Returns false for text that cannot be UTF-8. Beast's check reads through a null pointer, so `part` must have bytes.
bool ServerCodec::Receiver::gather(ByteView part) {
  data_.append(part);
  auto* const added = reinterpret_cast<std::uint8_t*>(data_.data()) + data_.size() - part.size();
  boost::beast::websocket::detail::mask_inplace(boost::asio::mutable_buffer(added, part.size()), mask_);
  return opcode_ != Opcode::text || utf8_.write(added, part.size());
}

/// Returns a close code, or zero.
std::uint16_t ServerCodec::Receiver::judge(ByteView frame) {
  for (unread_ = frame; !unread_.empty() && wslay_event_get_read_enabled(wslay_) != 0;) {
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

void ServerCodec::Receiver::take_message(wslay_event_context_ptr /*wslay*/, const wslay_event_on_msg_recv_arg* message,
                                         void* self) {
  const auto opcode = static_cast<Opcode>(message->opcode);
  if (opcode < Opcode::close) return;
  Receiver& receiver = *static_cast<Receiver*>(self);
  const ByteView payload = ByteView(message->msg, message->msg_length).skip(opcode == Opcode::close ? 2 : 0);
  std::ranges::copy(payload, receiver.control_room_.begin());
  receiver.control_ = {opcode, {receiver.control_room_.data(), payload.size()}, message->status_code};
}

}  // namespace loopyard::websocket
