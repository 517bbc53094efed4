#include <loopyard/context.hpp>

#include "channel/channel_core.hpp"

namespace loopyard {
namespace {

using detail::Event;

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
  if (detail::ChannelCore::of(port()).is_live())
    port().route_read(&node_, detail::message_type<ByteView>, detail::Parcel(bytes));
}

std::size_t ContextBase::undelivered_bytes() const { return detail::ChannelCore::of(port()).undelivered_bytes(); }
void ContextBase::allow_half_closure() const noexcept { detail::ChannelCore::of(port()).allow_half_closure(); }
bool ContextBase::allows_half_closure() const noexcept { return detail::ChannelCore::of(port()).allows_half_closure(); }

void ContextBase::hold_reading(bool on) const {
  if (!is_removed()) detail::ChannelCore::of(port()).hold_reading(node_, on);
}

void ContextBase::hold_replies(std::size_t bytes) const {
  if (!is_removed()) detail::ChannelCore::of(port()).hold_replies(node_, bytes);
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
