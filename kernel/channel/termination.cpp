#include <sys/socket.h>
#include <unistd.h>

#include "channel/channel_core.hpp"
#include "channel/handler_list.hpp"
#include "channel/opener.hpp"

// A channel's end: the transport lets go, the socket closes, futures settle, and in a later task handlers are told.

namespace loopyard::detail {

void close_stray_socket(Descriptor socket, Closing how) noexcept {
  if (socket == no_descriptor) return;
  Loop* const loop = current_loop != nullptr ? &Loop::of(*current_loop) : nullptr;
  if (loop != nullptr && loop->sockets().has_transport() && (loop->simulator() == nullptr) == (socket >= 0)) {
    loop->sockets().transport().close(socket, how);
  } else if (socket >= 0) {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    if (how == Closing::reset) ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    ::close(socket);  // a simulated one lasts until its network goes
  }
}

void ChannelCore::drain() noexcept {
  if (phase() == Phase::opening) terminate(Errc::loop_shut_down);
  if (phase() == Phase::active) fire(Event::draining);
}

void ChannelCore::cut_off() noexcept {
  // In its turn, since a close may be on its way.
  act([this] {
    settle_output();
    terminate(phase() == Phase::closing && queued_ == 0 ? std::error_code() : Errc::loop_shut_down);
  });
}

/// Whether an end for `reason` comes before the handlers have said that they have written all.
bool ChannelCore::interrupts(std::error_code reason) const noexcept { return reason && told_active_ && takes_writes(); }

void ChannelCore::terminate(std::error_code reason, Closing how) noexcept {
  if (terminating_) return;
  recount([this] { terminating_ = true; });
  count_leftovers();
  resets_ |= how == Closing::reset || interrupts(reason);
  note_close_reason(reason);
  if (reason == Errc::evicted) loop().backlog().count_eviction();
  if (reason == Errc::too_much_queued || reason == Errc::write_stalled || reason == Errc::evicted) {
    extras().unreported_error = reason;
  }
  begin_closing();
  if (!is_detached()) return loop().sockets().detach(*this);
  if (const Extras* more = existing_extras(); more != nullptr && more->journey) return;  // which ends in `arrive`
  if (!loop().post([this] { finish_closing(); })) finish_closing();
}

/// For a channel that will send no more. A reset tells the peer that bytes are missing. If none are, the system goes on
/// sending what it has.
Closing ChannelCore::way_to_drop() noexcept {
  const std::lock_guard guard(lock_);
  const Extras* const more = existing_extras();
  const bool owes_more = more != nullptr && (more->held_output + more->held_replies != 0 || more->resets_if_dropped);
  return resets_ || queued_ != 0 || owes_more ? Closing::reset : Closing::normal;
}

void ChannelCore::finish_closing() noexcept {
  if (descriptor() != no_descriptor) {
    loop().sockets().transport().close(descriptor(), resets_ || queued_ != 0 ? Closing::reset : Closing::normal);
    set_descriptor(no_descriptor);
  }
  loop().channel_count().fetch_sub(1, std::memory_order_relaxed);
  if (Extras* more = existing_extras()) {
    for (auto& [key, timer] : more->timers) loop().timers().disarm(timer);
    if (const Ref<ChannelCore> other = std::move(more->partner)) {
      other->extras().partner = {};
      other->set_pause(Pause::partner_backed_up, false);
      other->apply_back_pressure();
    }
  }
  settle_futures();
  if (!loop().post([this] { tear_down(); })) tear_down();
}

void ChannelCore::give_up_seat() noexcept {
  if (profile_->admission) profile_->admission->give_back();
}

void ChannelCore::settle_futures() noexcept {
  give_up_seat();
  std::optional<Promise<void>> closed;
  {
    const std::lock_guard guard(lock_);
    phase_.store(Phase::closed, std::memory_order_release);
    if (const Extras* more = existing_extras()) closed = more->closed;
  }
  if (closed) closed->try_success();
  const std::error_code reason = close_reason();
  discard_output(reason ? reason : Errc::channel_closed);
  queued_.store(0, std::memory_order_relaxed);
  Extras* const more = existing_extras();
  if (more == nullptr) return;
  if (const auto opener = std::move(more->opener)) opener->on_closed();
  for (const auto& [key, timer] : std::exchange(more->timers, {})) timer.future().cancel();
  more->held_input = {};
}

void ChannelCore::tear_down() noexcept {
  if (const Extras* more = existing_extras(); more != nullptr && more->unreported_error)
    fire_error(more->unreported_error);
  if (told_active_) fire(Event::inactive);
  if (told_registered_) fire(Event::unregistered);
  HandlerList(*this).remove_all();
  loop_.fetch_or(away, std::memory_order_release);
  owned_.store(false, std::memory_order_release);
  drop_ref();
}

void ChannelCore::close_if_unowned(Closing how) {
  Extras& more = extras();
  std::unique_lock guard(lock_);
  more.close_asked = true;
  more.resets_if_dropped |= how == Closing::reset;
  if (is_owned() || phase() == Phase::closed) return;
  const Ref<Loop> last(last_loop());
  if (!last) owned_.store(true, std::memory_order_release);
  guard.unlock();
  if (!last) return close_unowned({});
  // Its last loop sends what is queued, and tells its handlers.
  const Promise<void> registered;
  register_on(*last, &registered);
}

/// The caller has claimed it, and it is on no loop. Its handlers cannot be told.
void ChannelCore::close_unowned(std::error_code reason) noexcept {
  terminating_ = true;
  if (interrupts(reason)) {
    const std::lock_guard guard(lock_);
    resets_ |= existing_extras() == nullptr || !existing_extras()->close_asked;
  }
  note_close_reason(reason);
  begin_closing();
  close_stray_socket(descriptor(), way_to_drop());
  set_descriptor(no_descriptor);
  if (Extras* more = existing_extras()) more->partner = {};
  settle_futures();
  for (Task& operation : stop_parking()) operation();
  HandlerList(*this).drop_all();
  owned_.store(false, std::memory_order_release);
}

}  // namespace loopyard::detail
