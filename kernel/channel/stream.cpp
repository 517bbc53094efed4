#include "channel/stream.hpp"

#include <algorithm>

#include "channel/handler_list.hpp"
#include "support/report.hpp"

namespace loopyard::detail {
namespace {

/// A time limit is checked this many times, so it may be passed by that fraction before it is noticed.
constexpr int checks_a_limit = 4;
constexpr Duration shortest_check_interval = std::chrono::milliseconds(1);

}  // namespace

void Stream::on_data(ByteView data) noexcept {
  if ((is_reading() || takes_input()) && !holds_input()) [[likely]] {
    in_burst_ = true;
    deliver(Parcel(data));
  } else if (phase() < Phase::closing) {
    std::vector<std::byte>& held = extras().held_input;
    recount([&] { held.insert(held.end(), data.begin(), data.end()); });
  }
}

void Stream::on_read_complete() noexcept {
  if (!in_burst_) return;
  fire(Event::read_complete);
  in_burst_ = false;
  if (is_attached()) advance_output();
}

void Stream::on_input_end(Errno error) noexcept {
  on_read_complete();
  input_ = Input::ended;
  if (error != 0) extras().input_error = error;
  note_unsubscribed();
  if (is_attached()) advance();
}

bool Stream::wants_input() const noexcept {
  // A closing stream reads on, to find the peer's FIN and to leave nothing unread that would cause a reset.
  return input_ == Input::open && (phase() == Phase::closing || (takes_input() && !holds_input()));
}

void Stream::advance() noexcept {
  advance_input();
  if (existing_extras() != nullptr) flush_handlers();
  if (is_attached()) advance_output();
  update_subscription();
}

/// Oldest first: what decoders hold, then what the channel holds, then the end of input.
void Stream::advance_input() noexcept {
  if (take_resumption()) fire(Event::read_resumed);
  const auto may_deliver = [this] { return is_reading() ? !is_resuming() : takes_input(); };
  if (holds_input() && may_deliver()) {
    std::vector<std::byte> held;
    recount([&] { held.swap(extras().held_input); });
    ByteView data(held);
    deliver(Parcel(data));
    fire(Event::read_complete);
  }
  if (input_ == Input::ended && !holds_input() && may_deliver()) deliver_input_end();
}

void Stream::deliver_input_end() noexcept {
  input_ = Input::end_delivered;
  const Errno error = existing_extras() != nullptr ? existing_extras()->input_error : 0;
  if (error != 0) {
    note_close_reason(errno_code(error));
    fire_error(errno_code(error));
  }
  const bool tells_handlers = HandlerList(*this).allows_half_closure(nullptr);
  if (tells_handlers) fire(Event::input_shutdown);
  if (error != 0) return terminate({});
  // Like any other close, so that replies on their way from other threads go first.
  if (!tells_handlers) act([this] { route_event(nullptr, Event::close, nullptr); });
}

void Stream::perform(Event operation, const void* payload) noexcept {
  switch (operation) {
    case Event::flush:
      close_window();
      if (can_send() && unsent() != 0) {
        static_cast<void>(send_now({}));
        send_queued();
      }
      break;
    case Event::confirm:
      confirm(*static_cast<const Promise<void>*>(payload));
      break;
    case Event::close:
      close();
      [[fallthrough]];
    default:
      if (output_ == Output::open) output_ = Output::ending;
      stop_taking_writes();
  }
  defer();
}

void Stream::close() noexcept {
  if (is_connecting()) return terminate({});
  begin_closing();
}

/// All the output has been given to the system.
void Stream::advance_closing() noexcept {
  const bool is_closing = phase() == Phase::closing;
  if (is_closing && input_ != Input::open) {
    if (existing_extras() != nullptr) note_close_reason(errno_code(existing_extras()->input_error));
    return terminate({});
  }
  if (output_ == Output::ending) {
    output_ = Output::ended;
    // It fails only if the peer has gone, which reading will tell.
    static_cast<void>(transport().shutdown_output(descriptor()));
    if (!is_closing) fire(Event::output_shutdown);
  }
  if (is_closing && !sending().is_lingering) {
    sending_->is_lingering = true;
    loop().timers().disarm(*sending_);
  }
  if (is_closing) watch_progress();
}

void Stream::watch_progress() noexcept {
  Duration limit = options().stall_timeout != Duration::zero() ? options().stall_timeout : forever;
  if (sending_->is_lingering) limit = std::min(limit, options().close_grace);
  if (sending_->is_armed() || limit == forever) return;
  const Duration interval = std::max(limit / checks_a_limit, shortest_check_interval);
  sending_->next_check = std::min(sending_->next_check, after(loop().now(), interval));
  loop().timers().arm(*sending_, sending_->next_check);
}

// A slow peer's progress shows in unacknowledged bytes long before the socket has room again.
void Stream::check_progress() noexcept {
  if (!is_attached()) return;
  if (output_ == Output::broken && options().auto_close) return terminate({});
  Sending& state = *sending_;
  state.next_check = never;
  const TimePoint now = loop().now();
  const std::size_t unacknowledged = transport().unacknowledged_bytes(descriptor());
  if (state.sent != state.sent_at_last_check || unacknowledged < state.unacknowledged_at_last_check)
    state.last_progress = now;
  state.sent_at_last_check = state.sent;
  state.unacknowledged_at_last_check = unacknowledged;

  if (state.is_lingering && unacknowledged == 0) {
    state.all_acknowledged = std::min(state.all_acknowledged, now);
    if (now - state.all_acknowledged >= options().close_grace) return terminate({});
  } else if (options().stall_timeout != Duration::zero() && now - state.last_progress >= options().stall_timeout) {
    return terminate(Errc::write_stalled, Closing::reset);
  }
  watch_progress();
}

}  // namespace loopyard::detail
