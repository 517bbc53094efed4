#include <loopyard/context.hpp>

#include "channel/handler_list.hpp"

namespace loopyard {
namespace {

using detail::ChannelCore;
using detail::Event;
using detail::Hold;

/// Sends an event on its way from `from`: now, or as an operation of the channel.
template <class... Payload>
void pass(detail::ChannelPort& port, detail::HandlerNode& from, bool now, Event event, Payload... payload) {
  const auto route = [event](detail::ChannelPort& on, detail::HandlerNode& node, const void* carried = nullptr) {
    on.route_event(&node, event, carried);
  };
  if (now) return route(port, from, &payload...);
  port.post([&port, node = detail::Ref(&from), route, payload...] { route(port, *node, &payload...); });
}

}  // namespace

void ContextBase::fire(Event event) const { pass(port(), node_, port().is_here(), event); }
void ContextBase::begin(Event operation) const { pass(port(), node_, may_act(), operation); }

void ContextBase::fire_user_event(std::any event) const {
  pass(port(), node_, port().is_here(), Event::user_event, std::move(event));
}

void ContextBase::fire_error(Failure failure) const {
  pass(port(), node_, port().is_here(), Event::error, std::move(failure));
}

void ContextBase::confirm(Promise<void> written) const {
  pass(port(), node_, may_act(), Event::confirm, std::move(written));
}

void ContextBase::fire_leftover(ByteView bytes) const {
  if (ChannelCore::of(port()).is_live())
    port().route_read(&node_, detail::message_type<ByteView>, detail::Parcel(bytes));
}

bool ContextBase::takes_input() const noexcept { return ChannelCore::of(port()).takes_input(); }
std::size_t ContextBase::undelivered_bytes() const { return ChannelCore::of(port()).undelivered_bytes(); }

void ContextBase::hold_reading(bool on) const {
  if (!is_removed()) ChannelCore::of(port()).set_hold(node_, &Hold::reading, on);
}

void ContextBase::read_while_paused(bool on) const {
  if (!is_removed()) ChannelCore::of(port()).set_hold(node_, &Hold::reads_while_paused, on);
}

void ContextBase::hold_output(std::size_t bytes) const {
  if (!is_removed()) ChannelCore::of(port()).set_hold(node_, &Hold::output, bytes);
}

void ContextBase::hold_replies(std::size_t bytes) const {
  if (!is_removed()) ChannelCore::of(port()).set_hold(node_, &Hold::replies, bytes);
}

bool ContextBase::hold_input(std::size_t bytes) const {
  ChannelCore& channel = ChannelCore::of(port());
  if (!is_removed()) channel.hold_input(node_, bytes);
  return !channel.is_evicted();
}

bool ContextBase::allows_half_closure() const noexcept {
  return detail::HandlerList(ChannelCore::of(port())).allows_half_closure(&node_);
}

void ContextBase::flush_later() const { ChannelCore::of(port()).flush_later(node_); }

void ContextBase::set_close_reason(std::error_code reason) const noexcept {
  ChannelCore::of(port()).note_close_reason(reason);
}

Future<void> ContextBase::schedule(Task task, Delay delay) const {
  detail::require_callable(task, "schedule");
  return channel().schedule(
      [this, keep = detail::Ref(&node_), task = std::move(task)]() mutable {
        if (is_removed()) throw Cancelled();
        try {
          task();
        } catch (...) {
          node_.inbound_threw();
          throw;
        }
      },
      delay);
}

}  // namespace loopyard
