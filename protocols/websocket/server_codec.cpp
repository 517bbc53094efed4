#include <array>
#include <stdexcept>

#include "receiver.hpp"

namespace loopyard::websocket {
namespace {

bool may_be_sent(std::uint16_t code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

}  // namespace

ServerCodec::ServerCodec(const Options& options) : options_(options) {}
ServerCodec::~ServerCodec() = default;

void ServerCodec::on_added(Context& context) {
  if (context.channel().is_active()) watch_silence(context);
}

void ServerCodec::on_active(Context& context) {
  watch_silence(context);
  context.fire_active();
}

std::size_t ServerCodec::decode(Context& context, ByteView input) {
  if (is_finishing_) return input.size();
  silent_intervals_ = 0;
  if (!receiver_) receiver_ = Receiver::take();
  const Receiver::Step step = receiver_->read(input, options_.max_message_bytes);
  if (step.failure != 0) {
    finish(context, step.failure);
    return input.size();
  }
  if (!step.message) return step.used;

  const Message& message = *step.message;
  if (message.opcode == Opcode::ping) {
    after_earlier_writes(context,
                         [this, &context, data = message.data.to_owned()] { send(context, {Opcode::pong, data}); });
  } else if (message.opcode == Opcode::pong) {
    context.fire_user_event(Pong{message.data.to_owned()});
  } else if (message.opcode == Opcode::close) {
    finish(context, message.code != 0 ? message.code : close_code::none_given, message.data);
  } else {
    emit(context, message);
  }
  return step.used;
}

std::size_t ServerCodec::gathered_bytes() const noexcept { return receiver_ ? receiver_->gathered_bytes() : 0; }
void ServerCodec::drop_gathered() noexcept { receiver_.reset(); }

void ServerCodec::on_read_complete(Context& context) {
  if (receiver_ && receiver_->is_between_messages()) Receiver::give_back(std::move(receiver_));
  ByteDecoder::on_read_complete(context);
}

void ServerCodec::on_write(Context& context, Message message) {
  dropped_last_write_ = close_sent_;
  if (close_sent_) return;
  const bool is_close = message.opcode == Opcode::close;
  if (message.opcode >= Opcode::close && message.data.size() > (is_close ? 123U : 125U)) {
    throw std::length_error("a ping or a pong holds up to 125 bytes, and a close's reason 123");
  }
  if (is_close && !may_be_sent(message.code)) {
    throw std::invalid_argument("a close code must be 1000 to 1003, 1007 to 1014, or 3000 to 4999");
  }
  send(context, message);
  if (is_close && options_.close_timeout != Duration::zero()) {
    context.schedule([this, &context] { finish(context, close_code::abnormal); }, options_.close_timeout);
  }
}

void ServerCodec::on_confirm(Context& context, const Promise<void>& written) {
  if (!dropped_last_write_) return context.confirm(written);
  written.try_failure(Errc::channel_closed);
}

/// Nothing follows a close frame.
void ServerCodec::send(Context& context, const Message& message) {
  if (close_sent_) return;
  close_sent_ = message.opcode == Opcode::close;
  std::array<std::uint8_t, 10> header{};
  std::size_t size = 0;
  const auto put = [&](std::uint64_t number, int bytes) {
    while (bytes-- > 0) header[size++] = static_cast<std::uint8_t>(number >> (8 * bytes));
  };
  const bool has_code = close_sent_ && message.code != close_code::none_given;
  const std::uint64_t length = message.data.size() + (has_code ? 2 : 0);
  put(0x80U | static_cast<unsigned>(message.opcode), 1);
  put(length < 126 ? length : length <= 0xffff ? 126 : 127, 1);
  if (length >= 126) put(length, length <= 0xffff ? 2 : 8);
  if (has_code) put(message.code, 2);
  context.write({header.data(), size}, message.data);
}

void ServerCodec::finish(Context& context, std::uint16_t code, ByteView reason) {
  is_finishing_ = true;
  after_earlier_writes(context, [this, &context, code, text = reason.to_owned()] {
    send(context, Message::close(code, text));
    report(context, code, text);
    context.close();
  });
}

void ServerCodec::report(Context& context, std::uint16_t code, ByteView reason) {
  if (!std::exchange(is_over_, true)) context.fire_user_event(Closed{code, std::string(reason.text())});
}

void ServerCodec::on_close(Context& context) {
  // While draining, the peer gets the time to answer, so that it sees an orderly end.
  if (is_draining_ && !close_sent_) return on_write(context, Message::close(close_code::going_away));
  send(context, Message::close());
  context.close();
}

void ServerCodec::on_input_shutdown(Context& context) { context.channel().close(); }

void ServerCodec::on_draining(Context& context) {
  is_draining_ = true;
  context.fire_draining();
}

void ServerCodec::on_inactive(Context& context) {
  report(context, close_code::abnormal, {});
  context.fire_inactive();
}

void ServerCodec::watch_silence(Context& context) {
  if (options_.ping_interval == Duration::zero() || std::exchange(is_watching_, true)) return;
  context.schedule(
      [this, &context] {
        is_watching_ = false;
        // A peer that is not being read, or whose ping waits behind other output, is not to blame.
        const bool is_excused = !context.is_reading() || context.channel().queued_bytes() != 0;
        silent_intervals_ = is_excused ? 0 : static_cast<std::uint8_t>(silent_intervals_ + 1);
        if (silent_intervals_ > 2) return finish(context, close_code::going_away);
        if (silent_intervals_ == 2) send(context, Message::ping());
        watch_silence(context);
      },
      options_.ping_interval);
}

}  // namespace loopyard::websocket
