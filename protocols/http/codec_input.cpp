#include <array>
#include <string>

#include "request_reader.hpp"
#include "stream.hpp"

namespace loopyard::http {

ServerCodec::ServerCodec(ServerOptions options)
    : ByteDecoder(unlimited),
      options_(std::move(options)),
      replies_({options_.max_pipelined, options_.close_timeout}),
      reader_(std::make_unique<RequestReader>()) {}

ServerCodec::~ServerCodec() = default;

std::size_t ServerCodec::decode(Context& context, ByteView input) {
  if (reader_->is_in_body()) [[unlikely]] {
    give_owed_end(context);
    if (!may_decode(context)) return 0;
  }
  if (last_ != no_ticket || may_switch_) [[unlikely]] {
    const bool wants_body = reader_->is_in_body() && !is_past_end(latest_.ticket);
    if (!wants_body && !may_switch_) return input.size();
    if (!wants_body) {
      replies_.hold_reading(context, true);
      return 0;
    }
  }

  Reading reading;
  const std::size_t used = reader_->read(input.text(), options_, reading);
  if (reading.refusal) [[unlikely]] {
    refuse(context, reading.refusal.status, reading.refusal.reason);
    return input.size();
  }
  if (used != 0) wait_ = Wait::nothing;
  if (reading.begins || reading.gives) take(context, reading);
  if (reading.request.part == Part::piece) give_owed_end(context);
  return used;
}

std::size_t ServerCodec::gathered_bytes() const noexcept { return reader_->gathered_bytes(); }
void ServerCodec::drop_gathered() noexcept { reader_->drop_gathered(); }

/// A handler may pause at a body's last piece, and then the end comes when it resumes.
void ServerCodec::give_owed_end(Context& context) {
  if (!reader_->owes_end() || !may_decode(context) || is_giving_ || is_past_end(latest_.ticket)) return;
  Reading reading;
  reader_->read({}, options_, reading);
  take(context, reading);
}

void ServerCodec::take(Context& context, Reading& reading) {
  Exchange& exchange = reading.request.exchange;
  if (reading.begins) {
    latest_ = exchange;
    latest_.ticket = replies_.issue();
    may_switch_ = exchange.may_upgrade;
    owes_continue_ = reading.expects_continue;
    if (!exchange.keep_alive || owes_draining_) end_after(latest_.ticket);
  }
  exchange.ticket = latest_.ticket;
  if (reading.gives) {
    is_giving_ = true;
    if (reading.request.part == Part::end) {
      context.fire_read(reading.request);  // it may have used no bytes
    } else {
      emit(context, reading.request);
    }
    is_giving_ = false;
  }
  if (owes_continue_ && !is_past_end(latest_.ticket)) invite_body(context);
  if (is_last_answered_) conclude(context);
  if (reader_->is_in_body()) return;

  reader_->release();
  replies_.pause_if_full(context);
  if (std::exchange(owes_draining_, false)) context.fire_draining();
}

void ServerCodec::invite_body(Context& context) {
  owes_continue_ = false;
  replies_.write(context, latest_.ticket, "HTTP/1.1 100 Continue\r\n\r\n");
}

void ServerCodec::refuse(Context& context, int status, const char* reason) {
  if (!reader_->is_in_body()) latest_ = {replies_.issue()};
  Response failure = latest_.fail(status).header("Content-Type", "text/plain").body(std::string(reason) + '\n');
  give_up(context, failure);
  if (is_past_end(latest_.ticket)) return;
  // It had been answered in full before its body went wrong.
  end_after(latest_.ticket);
  is_last_answered_ = true;
  replies_.close(context);
}

void ServerCodec::on_added(Context& context) {
  if (context.channel().is_active()) watch(context);
}

void ServerCodec::on_active(Context& context) {
  watch(context);
  context.fire_active();
}

void ServerCodec::on_removed(Context& context) {
  replies_.abandon(context);
  if (timer_.is_valid()) timer_.cancel();
  ByteDecoder::on_removed(context);
}

void ServerCodec::on_read_complete(Context& context) {
  watch(context);
  ByteDecoder::on_read_complete(context);
}

void ServerCodec::on_read_resumed(Context& context) {
  wait_ = Wait::nothing;  // the pause was not the peer's doing
  give_owed_end(context);
  ByteDecoder::on_read_resumed(context);
  watch(context);
}

void ServerCodec::on_input_shutdown(Context& context) { context.channel().close(); }

void ServerCodec::on_draining(Context& context) {
  owes_draining_ = wait_ == Wait::head || wait_ == Wait::body;
  if (wait_ != Wait::head) end_after(latest_.ticket);
  if (!owes_draining_) context.fire_draining();
}

void ServerCodec::on_close(Context& context) {
  if (reader_->is_in_body()) refuse(context, 400, "the connection closed before the body's end");
  end_after(latest_.ticket);
  replies_.close(context);
}

/// Moves the deadline. The timer is left alone unless it would be late, so a busy connection sets one a timeout.
void ServerCodec::watch(Context& context) {
  Wait wait = Wait::nothing;
  if (reader_->is_in_body()) {
    if (!is_past_end(latest_.ticket)) wait = Wait::body;
  } else if (last_ == no_ticket) {
    if (replies_.pending() == 0) wait = Wait::request;
    if (reader_->is_in_head()) wait = Wait::head;
  }
  if (context.is_removed() || (std::exchange(wait_, wait) == wait && wait != Wait::nothing)) return;

  const std::array limits{Duration::zero(), options_.idle_timeout, options_.head_timeout, options_.body_timeout};
  const Duration limit = limits[static_cast<std::size_t>(wait)];
  deadline_ = limit > Duration::zero() ? after(EventLoop::current()->now(), limit) : never;
  if (deadline_ < timer_due_) arm(context);
}

void ServerCodec::arm(Context& context) {
  if (timer_.is_valid()) timer_.cancel();
  timer_due_ = deadline_;
  timer_ = context.schedule([this, &context] { time_out(context); }, deadline_ - context.loop().now());
}

void ServerCodec::time_out(Context& context) {
  timer_ = {};
  timer_due_ = never;
  if (deadline_ == never) return;
  if (context.loop().now() < deadline_) return arm(context);

  const Wait wait = std::exchange(wait_, Wait::nothing);
  const bool is_sending = wait == Wait::request && context.channel().queued_bytes() != 0;
  watch(context);
  if (wait_ != wait || is_sending || !context.is_reading()) return;
  if (wait == Wait::request) return static_cast<void>(context.channel().close());
  refuse(context, 408, "the request took too long to arrive");
}

}  // namespace loopyard::http
