#include <loopyard/channel.hpp>

#include "channel/journey.hpp"
#include "channel/stream.hpp"
#include "support/report.hpp"

namespace loopyard {
namespace {

using detail::ChannelCore;
using Phase = ChannelCore::Phase;

/// Calls `action(channel)` in its turn, unless the channel has closed by then.
template <class Action>
void when_live(const Channel& handle, Action action) {
  ChannelCore& channel = ChannelCore::of(handle);
  channel.act([&channel, action = std::move(action)]() mutable {
    if (channel.is_live()) action(channel);
  });
}

/// The same, with a future of what `action` returns or throws.
template <class Action>
auto ask(const Channel& handle, Action action) {
  ChannelCore& channel = ChannelCore::of(handle);
  const auto answer = handle.make_promise<std::invoke_result_t<Action&, ChannelCore&>>();
  channel.act([&channel, answer, action = std::move(action)]() mutable {
    if (!channel.is_live()) answer.try_failure(Errc::channel_closed);
    if (answer.set_uncancellable()) answer.future().state().complete_with([&] { return action(channel); });
  });
  return answer.future();
}

void begin_at_tail(const Channel& handle, detail::Event operation) {
  when_live(handle, [operation](ChannelCore& channel) { channel.route_event(nullptr, operation, nullptr); });
}

Future<void> travel(const Channel& handle, detail::Loop* target) {
  ChannelCore& channel = ChannelCore::of(handle);
  const Promise<void> done = handle.make_promise();
  if (!channel.is_owned()) {
    done.try_failure(channel.phase() == Phase::closed ? Errc::channel_closed : Errc::not_registered);
  } else {
    channel.act([&channel, next = detail::Ref(target), done] { detail::Journey::start(channel, next.get(), done); });
  }
  return done.future();
}

void check_option(Errno error, SocketOption option) {
  if (error != 0)
    throw std::system_error(detail::errno_code(error), fmt::format("socket option {}", to_string(option)));
}

}  // namespace

void check(const ChannelOptions& options) {
  using detail::throw_bad_argument;
  if (options.low_water_mark > options.high_water_mark) {
    throw_bad_argument("low_water_mark is {}, but must not be above high_water_mark, which is {}",
                       options.low_water_mark, options.high_water_mark);
  }
  if (options.max_queued_bytes < options.high_water_mark) {
    throw_bad_argument("max_queued_bytes is {}, but must not be below high_water_mark, which is {}",
                       options.max_queued_bytes, options.high_water_mark);
  }
  for (const auto& [name, time] :
       {std::pair("stall_timeout", options.stall_timeout), {"close_grace", options.close_grace}}) {
    if (time < Duration::zero()) throw_bad_argument("{} is {} ns, but must not be negative", name, time.count());
  }
}

Channel Channel::from_socket(int descriptor, const ChannelOptions& options) {
  if (descriptor < 0) detail::throw_bad_argument("the descriptor is {}, but must not be negative", descriptor);
  check(options);
  auto profile = detail::make_ref<detail::Profile>(options, options.pause_when_backed_up.value_or(false));
  return Channel(detail::make_ref<detail::Stream>(descriptor, std::move(profile), Address()));
}

void Channel::throw_empty() { throw Error("this Channel is empty: it was default-constructed or moved from"); }

bool Channel::is_open() const { return ChannelCore::of(*this).phase() != Phase::closed; }
bool Channel::is_active() const { return ChannelCore::of(*this).phase() == Phase::active; }
bool Channel::is_registered() const { return ChannelCore::of(*this).is_owned(); }
bool Channel::is_writable() const { return ChannelCore::of(*this).is_writable(); }
std::size_t Channel::queued_bytes() const {
  ChannelCore& channel = ChannelCore::of(*this);
  return channel.queued_bytes() + channel.held_replies();
}
Address Channel::local_address() const { return ChannelCore::of(*this).local_address(); }
Address Channel::remote_address() const { return ChannelCore::of(*this).remote_address(); }
std::error_code Channel::close_reason() const { return ChannelCore::of(*this).close_reason(); }
const ChannelOptions& Channel::options() const { return ChannelCore::of(*this).options(); }
Future<void> Channel::close_future() const { return ChannelCore::of(*this).close_future(); }

void Channel::flush() const { begin_at_tail(*this, detail::Event::flush); }
void Channel::shutdown_output() const { begin_at_tail(*this, detail::Event::shutdown_output); }

Future<void> Channel::close() const {
  begin_at_tail(*this, detail::Event::close);
  ChannelCore::of(*this).close_if_unowned();
  return close_future();
}

Future<void> Channel::abort() const {
  when_live(*this, [](ChannelCore& channel) { channel.terminate(detail::errno_code(ECONNABORTED), Closing::reset); });
  ChannelCore::of(*this).close_if_unowned(Closing::reset);
  return close_future();
}

void Channel::pause_reading() const {
  // On its loop that holds at once. It holds again in its turn, since a call that is pending may resume.
  if (ChannelCore& channel = ChannelCore::of(*this); channel.has_posted() && channel.is_live()) channel.pause_reading();
  when_live(*this, std::mem_fn(&ChannelCore::pause_reading));
}

void Channel::resume_reading() const { when_live(*this, std::mem_fn(&ChannelCore::resume_reading)); }
void Channel::read() const { when_live(*this, std::mem_fn(&ChannelCore::allow_one_read)); }

Future<void> Channel::couple(const Channel& other) const {
  return ask(*this, [second = detail::Ref(&ChannelCore::of(other))](ChannelCore& first) { first.couple(*second); });
}

EventLoop& Channel::loop() const {
  const ChannelCore& channel = ChannelCore::of(*this);
  if (!channel.is_owned() || channel.last_loop() == nullptr) {
    throw Error("the channel has no loop: it is closed, or not registered", Errc::not_registered);
  }
  return channel.loop();
}

Executor& Channel::executor() const { return ChannelCore::of(*this).extras().executor; }
detail::Home& Channel::home() const { return *ChannelCore::of(*this).extras().home; }

Future<void> Channel::schedule(Task task, Delay delay) const {
  detail::require_callable(task, "schedule");
  ChannelCore& channel = ChannelCore::of(*this);
  const Promise<void> done = make_promise();
  channel.act(
      [&channel, task = std::move(task), delay, done]() mutable { channel.start_timer(std::move(task), delay, done); });
  return done.future();
}

Future<void> Channel::deregister() const { return travel(*this, nullptr); }
Future<void> Channel::move_to(EventLoop& target) const { return travel(*this, &detail::Loop::of(target)); }
void Channel::set_movable(bool movable) const { ChannelCore::of(*this).set_movable(movable); }

Future<void> Channel::edit_pipeline(PipelineInitializer changes) const {
  detail::require_callable(changes, "edit_pipeline");
  return ask(*this, [changes = std::move(changes)](ChannelCore& channel) { channel.edit([&] { changes(channel); }); });
}

void Channel::fire_user_event(std::any event) const {
  when_live(*this, [event = std::move(event)](ChannelCore& channel) {
    channel.route_event(nullptr, detail::Event::user_event, &event);
  });
}

Future<void> Channel::set_option(SocketOption option, int value) const {
  return ask(*this, [option, value](ChannelCore& channel) {
    check_option(channel.loop().sockets().transport().set_option(channel.descriptor(), option, value), option);
  });
}

Future<int> Channel::option(SocketOption option) const {
  return ask(*this, [option](ChannelCore& channel) {
    int value = 0;
    check_option(channel.loop().sockets().transport().get_option(channel.descriptor(), option, value), option);
    return value;
  });
}

void Channel::set_attribute(std::string name, std::any value) const {
  ChannelCore& channel = ChannelCore::of(*this);
  detail::Extras& more = channel.extras();
  const std::lock_guard guard(more.attributes_mutex);
  more.attributes[std::move(name)].swap(value);
}

std::any Channel::find_attribute(std::string_view name) const {
  const ChannelCore& channel = ChannelCore::of(*this);
  if (detail::Extras* more = channel.existing_extras()) {
    const std::lock_guard guard(more->attributes_mutex);
    if (const auto own = more->attributes.find(name); own != more->attributes.end()) return own->second;
  }
  const auto inherited = channel.inherited_attributes().find(name);
  return inherited != channel.inherited_attributes().end() ? inherited->second : std::any();
}

}  // namespace loopyard
