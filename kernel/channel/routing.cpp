#include "channel/handler_list.hpp"
#include "support/report.hpp"

namespace loopyard::detail {
namespace {

/// The write with a promise that is passing through a pipeline on this thread.
struct PromisedWrite {
  const ChannelPort* port = nullptr;
  const Promise<void>* written = nullptr;
};

constinit thread_local PromisedWrite promised_write;

/// Peers come and go, and that is not worth a warning.
bool is_peer_gone(std::error_code error) {
  return error == std::errc::connection_reset || error == std::errc::broken_pipe || error == std::errc::timed_out ||
         error == std::errc::connection_aborted;
}

const Promise<void>& promise_in(const void* payload) { return *static_cast<const Promise<void>*>(payload); }

}  // namespace

void HandlerNode::inbound_threw() noexcept {
  const Failure failure = Failure::current();
  HandlerList(*port_).tell(*this, Event::error, &failure);
}

void HandlerNode::outbound_threw() noexcept { HandlerList(*port_).fail_write(this, Failure::current()); }

void HandlerList::fail_write(HandlerNode* culprit, const Failure& failure) noexcept {
  if (promised_write.port == &channel_ && promised_write.written->try_failure(failure)) return;
  if (culprit != nullptr) return tell(*culprit, Event::error, &failure);
  route_event(nullptr, Event::error, &failure);
}

void HandlerList::tell(HandlerNode& node, Event event, const void* payload) noexcept {
  const Serving serving(channel_);
  const Running running(node);
  try {
    node.receive_event(event, payload);
  } catch (...) {
    const Failure failure = Failure::current();
    if (event == Event::error)
      return report(channel_.log(), LogLevel::warning, "on_error threw: {}", failure.message());
    if (event == Event::confirm) return void(promise_in(payload).try_failure(failure));
    tell(node, Event::error, &failure);
    if (event == Event::close) route_event(&node, event, nullptr);  // or nothing would ever close it
  }
}

/// The handler that `node` is, or if it has been removed, the one that it stood behind. Null is the head.
const HandlerNode* HandlerList::place_of(const HandlerNode* node) noexcept {
  while (node != nullptr && node->stage_ == Stage::removed) node = node->next_node_;
  return node;
}

HandlerNode* HandlerList::after(const HandlerNode* from) const noexcept {
  const HandlerNode* const place = place_of(from);
  return place != nullptr ? place->next_node_ : first();
}

HandlerNode* HandlerList::writer_before(const HandlerNode* from) noexcept {
  const HandlerNode* const end = from == nullptr ? nullptr : from->stage_ == Stage::removed ? after(from) : from;
  HandlerNode* writer = nullptr;
  for (HandlerNode* node = first(); node != end; node = node->next_node_) {
    if (node->takes_writes_) writer = node;
  }
  if (writer == nullptr || writer->stage_ == Stage::added) return writer;
  announce(*writer);
  return writer_before(from);
}

bool HandlerList::socket_takes(const MessageType& type) const noexcept {
  return type == message_type<ByteView> || type == channel_.wire_type();
}

bool HandlerList::tail_takes(const MessageType& type) noexcept {
  const HandlerNode* const writer = writer_before(nullptr);
  return writer != nullptr && writer->message_types().takes == type;
}

bool HandlerList::allows_half_closure(const HandlerNode* from) const noexcept {
  for (const HandlerNode* node = after(from); node != nullptr; node = node->next_node_) {
    if (node->allows_half_closure_) return true;
  }
  return channel_.options().allow_half_closure;
}

void HandlerList::route_read(HandlerNode* from, const MessageType& type, Parcel message) noexcept {
  HandlerNode* reader = after(from);
  while (reader != nullptr && reader->message_types().reads == message_type<Nothing>) reader = reader->next_node_;
  if (reader == nullptr) return report(channel_.log(), LogLevel::debug, "no handler took a {}", type.name);
  if (reader->stage_ == Stage::waiting) {
    announce(*reader);
    return route_read(from, type, message);
  }
  const MessageType& wanted = reader->message_types().reads;
  const Serving serving(channel_);
  if (wanted == type) return reader->receive_read(message);
  const Failure failure = Error(fmt::format("a {} reached a handler that reads {}", type.name, wanted.name));
  tell(*reader, Event::error, &failure);
}

void HandlerList::route_write(HandlerNode* from, const MessageType& type, Parcel message) noexcept {
  HandlerNode* const writer = writer_before(from);
  const MessageType& wanted = writer != nullptr ? writer->message_types().takes : channel_.wire_type();
  if (writer != nullptr ? wanted != type : !socket_takes(type)) {
    return fail_write(nullptr,
                      Error(fmt::format("a {} was written, but the pipeline takes {}", type.name, wanted.name)));
  }
  if (writer != nullptr) {
    const Serving serving(channel_);
    return writer->receive_write(message);
  }
  if (type == message_type<ByteView>) return channel_.append(message.open<ByteView>());
  channel_.write_datagram(message.open<Datagram>());
}

void HandlerList::route_event(HandlerNode* from, Event event, const void* payload) noexcept {
  const bool is_operation = event >= Event::flush;
  HandlerNode* const next = is_operation ? writer_before(from) : after(from);
  if (next == nullptr) return is_operation ? channel_.perform(event, payload) : reach_tail(event, payload);
  if (next->stage_ == Stage::added) return tell(*next, event, payload);
  announce(*next);
  route_event(from, event, payload);
}

void HandlerList::reach_tail(Event event, const void* payload) noexcept {
  if (event == Event::draining)
    channel_.act([&channel = channel_] { channel.route_event(nullptr, Event::close, nullptr); });
  if (event != Event::error) return;
  const auto& failure = *static_cast<const Failure*>(payload);
  // The loop warns of evictions itself, and seldom.
  const LogLevel level =
      is_peer_gone(failure.code()) || failure.code() == Errc::evicted ? LogLevel::debug : LogLevel::warning;
  if (!channel_.log().is_enabled(level)) return;
  report(channel_.log(), level, "no handler dealt with an error on the channel to {}: {}",
         channel_.remote_address().to_string(), failure.message());
}

// Off the loop, these have been left to run by a channel that has closed.

void ChannelPort::route_read(HandlerNode* from, const MessageType& type, Parcel message) noexcept {
  if (is_here()) HandlerList(*this).route_read(from, type, message);
}

void ChannelPort::route_write(HandlerNode* from, const MessageType& type, Parcel message,
                              const Promise<void>* written) noexcept {
  if (written == nullptr) {
    if (is_here()) HandlerList(*this).route_write(from, type, message);
    return;
  }
  if (!written->set_uncancellable()) return;
  if (is_here()) {
    const PromisedWrite outer = std::exchange(promised_write, {this, written});
    HandlerList(*this).route_write(from, type, message);
    promised_write = outer;
  }
  if (!written->is_done()) route_event(from, Event::confirm, written);
}

void ChannelPort::route_event(HandlerNode* from, Event event, const void* payload) noexcept {
  if (is_here()) return HandlerList(*this).route_event(from, event, payload);
  if (payload != nullptr && event == Event::confirm) promise_in(payload).try_failure(ChannelCore::of(*this).refusal());
}

bool ChannelPort::tail_takes(const MessageType& type) noexcept {
  return is_here() && HandlerList(*this).tail_takes(type);
}

}  // namespace loopyard::detail
