#include <algorithm>
#include <stdexcept>

#include "request_reader.hpp"
#include "stream.hpp"

namespace loopyard::http {

void ServerCodec::on_write(Context& context, Response response) {
  const Ticket ticket = response.exchange_.ticket;
  dropped_last_write_ = is_past_end(ticket);
  if (dropped_last_write_) return;
  if (response.kind_ <= Response::Kind::stream_head) return write_head(context, response);
  if (response.kind_ == Response::Kind::failure) return give_up(context, response);
  write_more(context, response);
}

void ServerCodec::on_confirm(Context& context, const Promise<void>& written) {
  if (!dropped_last_write_) return replies_.confirm(context, written);
  written.try_failure(Errc::channel_closed);
}

void ServerCodec::on_shutdown_output(Context& context) { replies_.shutdown_output(context); }

void ServerCodec::write_head(Context& context, const Response& response) {
  const Exchange& exchange = response.exchange_;
  const Ticket ticket = exchange.ticket;
  if (!streams_.empty() && stream_of(ticket) != nullptr) throw Error("this request is being answered already");
  if (response.status_ < 200 && !response.next_) [[unlikely]] {
    if (response.status_ == 101) throw std::invalid_argument("a 101 needs Response::upgrade to say what follows");
    if (!exchange.is_http_1_0) put(context, ticket, ResponseText(response, true));
    return;
  }

  const bool is_whole = response.kind_ == Response::Kind::whole || response.next_;
  const Framing framing = ResponseText::framing_of(response);
  bool keep_alive = exchange.keep_alive && ticket != last_ && framing != Framing::until_close;
  if (owes_continue_ && ticket == latest_.ticket) [[unlikely]] {
    // Answered without an invitation, a peer may send its body or not, so nothing after it can be read.
    keep_alive = keep_alive && !is_whole;
    if (!is_whole) invite_body(context);
  }
  if (!is_whole && framing == Framing::counted && response.body_.size() > response.length_) {
    throw std::length_error("a body is longer than its stream's length");
  }
  put(context, ticket, ResponseText(response, keep_alive));

  if (!keep_alive || response.next_) end_after(ticket);
  if (response.next_) {
    next_ = response.next_;
  } else if (may_switch_ && ticket == latest_.ticket) {
    may_switch_ = false;
    replies_.hold_reading(context, false);
  }
  if (is_whole) return finish(context, ticket);
  streams_.push_back({ticket, framing, response.length_ - response.body_.size()});
}

void ServerCodec::write_more(Context& context, const Response& response) {
  const Ticket ticket = response.exchange_.ticket;
  Stream* const stream = stream_of(ticket);
  if (stream == nullptr) throw Error("a piece or an end must follow a reply with stream()");
  const bool is_end = response.kind_ == Response::Kind::end;
  if (stream->framing == Framing::counted && (is_end ? stream->left != 0 : response.body_.size() > stream->left)) {
    Response failure = response.exchange_.fail();
    give_up(context, failure);
    throw std::length_error("a streamed body is not of the length that its head gave");
  }
  stream->left -= response.body_.size();
  put(context, ticket, ResponseText(response, stream->framing));
  if (is_end) finish(context, ticket);
}

void ServerCodec::give_up(Context& context, Response& failure) {
  const Ticket ticket = failure.exchange_.ticket;
  if (is_past_end(ticket)) return;
  if (const Stream* stream = stream_of(ticket)) {
    // Only a reset tells this peer that the body is not complete.
    if (stream->framing == Framing::until_close) return context.abort();
    end_after(ticket);
    return finish(context, ticket);
  }
  failure.kind_ = Response::Kind::whole;
  try {
    write_head(context, failure);
  } catch (const Error&) {
    dropped_last_write_ = true;  // it has been answered
  }
}

void ServerCodec::put(Context& context, Ticket ticket, const ResponseText& text) {
  replies_.write(context, ticket, text.front());
  if (!text.body.empty()) replies_.write(context, ticket, text.body);
  if (!text.back.empty()) replies_.write(context, ticket, text.back);
}

/// The last response is never finished in the queue, so that nothing which is held behind it can leave.
void ServerCodec::finish(Context& context, Ticket ticket) {
  if (!streams_.empty()) std::erase_if(streams_, [&](const Stream& stream) { return stream.ticket == ticket; });
  if (ticket == last_) {
    is_last_answered_ = true;
  } else {
    replies_.finish(context, ticket);
  }
  if (is_giving_) return;
  watch(context);
  // In a task, since a promise may follow this write.
  if (is_last_answered_) context.schedule([this, &context] { conclude(context); }, Duration::zero());
}

void ServerCodec::end_after(Ticket ticket) {
  if (ticket >= last_) return;
  last_ = ticket;
  is_last_answered_ = false;
  next_.reset();
}

/// Closes or upgrades, if the last response has had its turn.
void ServerCodec::conclude(Context& context) {
  if (!is_last_answered_ || !replies_.is_next(last_)) return;
  const bool upgrades = next_ && !replies_.is_closing();
  replies_.abandon(context);
  if (!upgrades) return context.close();

  Pipeline& pipeline = context.pipeline();
  try {
    pipeline.edit([&] {
      while (auto* handler = pipeline.find<loopyard::Handler<Request, Response>>()) pipeline.remove(*handler);
      pipeline.remove(*this);
      (*next_)(pipeline);
    });
  } catch (...) {
    context.fire_error(Failure::current());
    context.close();
  }
}

ServerCodec::Stream* ServerCodec::stream_of(Ticket ticket) {
  const auto found = std::ranges::find(streams_, ticket, &Stream::ticket);
  return found != streams_.end() ? &*found : nullptr;
}

bool is_writable(const ContextBase& context, const Exchange& exchange) {
  auto* const codec = context.is_removed() ? nullptr : context.pipeline().find<ServerCodec>();
  return codec != nullptr && !codec->is_past_end(exchange.ticket) &&
         codec->replies_.is_writable(context, exchange.ticket);
}

}  // namespace loopyard::http
