#include "channel/channel_core.hpp"
#include "channel/handler_list.hpp"
#include "channel/journey.hpp"
#include "channel/opener.hpp"
#include "support/report.hpp"

// How a channel joins a loop. It counts itself from `claim` until it is torn down or deregistered.

namespace loopyard {
namespace detail {
namespace {

void fail_if_asked(const Promise<void>* promise, const Failure& failure) {
  if (promise != nullptr) promise->try_failure(failure);
}

}  // namespace

std::error_code ChannelCore::check_fit(const Loop& loop) const {
  const Loop* const last = last_loop();
  const bool same_world = last != nullptr
                              ? last->simulator() == loop.simulator()
                              : descriptor() == no_descriptor || (descriptor() >= 0) == (loop.simulator() == nullptr);
  return same_world && loop.serves_sockets() ? std::error_code() : Errc::wrong_transport;
}

std::error_code ChannelCore::claim(Loop& loop) {
  const std::lock_guard guard(lock_);
  if (phase() == Phase::closed) return Errc::channel_closed;
  if (is_owned()) return Errc::already_registered;
  if (const std::error_code misfit = check_fit(loop)) return misfit;
  point_at(loop);
  owned_.store(true, std::memory_order_release);
  add_ref();
  return {};
}

/// Under the lock.
void ChannelCore::point_at(Loop& loop) noexcept {
  const auto previous = Ref<Loop>::adopt(last_loop());
  loop.add_ref();
  loop.channel_count().fetch_add(1, std::memory_order_relaxed);
  loop_.store(reinterpret_cast<std::uintptr_t>(static_cast<EventLoop*>(&loop)) | away, std::memory_order_release);
  if (Extras* more = existing_extras()) more->home->follow(&loop);
}

void ChannelCore::register_on(Loop& loop, const Promise<void>* registered,
                              std::shared_ptr<const PipelineInitializer> initializer) {
  if (registered != nullptr && !registered->set_uncancellable()) return;
  if (const std::error_code error = claim(loop)) return fail_if_asked(registered, error);
  // With nobody waiting there is no caller to surprise, so an accept on the worker's own loop skips the queue.
  if (registered == nullptr && loop.in_event_loop()) return arrive(nullptr, initializer.get());

  std::optional<Promise<void>> promise;
  if (registered != nullptr) promise = *registered;
  Task arrival = [this, promise, kept = std::move(initializer)] { arrive(promise ? &*promise : nullptr, kept.get()); };
  if (!loop.is_shutdown() && loop.post(arrival)) return;
  const auto keep = Ref<ChannelCore>::adopt(this);
  loop.channel_count().fetch_sub(1, std::memory_order_relaxed);
  close_unowned(Errc::loop_shut_down);
  fail_if_asked(registered, loop.shut_down_error());
}

void ChannelCore::arrive(const Promise<void>* registered, const PipelineInitializer* initializer) noexcept {
  const Ref<ChannelCore> keep(this);
  Arrival arrival = land();
  arrival.initializer = initializer;
  settle_in(arrival, registered);
}

/// The half of arriving that runs no user's code.
ChannelCore::Arrival ChannelCore::land() noexcept {
  loop_.fetch_and(~away, std::memory_order_acq_rel);
  Arrival arrival;
  const Closing if_it_fails = way_to_drop();
  if (initialized_) arrival.parked = stop_parking();
  if (loop().is_shutdown()) {
    arrival.failure = loop().shut_down_error();
  } else if (terminating_) {
    arrival.failure = Errc::channel_closed;
  } else if (const Errno error = attach_socket()) {
    arrival.failure = std::system_error(errno_code(error), "the transport will not serve this socket");
  }
  terminating_ = false;  // it may have been told to on the way, when nothing could follow from that
  loop().backlog().change(0, holding());
  if (arrival.failure) {
    terminate(arrival.failure.code(), if_it_fails);
  } else if (Extras* more = existing_extras()) {
    for (auto& [key, timer] : more->timers) loop().timers().arm(timer, timer.deadline());
  }
  return arrival;
}

/// Operations stay parked until the pipeline is complete, or a write from the initializer would pass by its encoders.
void ChannelCore::initialize(Arrival& arrival) noexcept {
  initialized_ = true;
  try {
    if (!arrival.failure && arrival.initializer != nullptr) HandlerList(*this).initialize(*arrival.initializer);
  } catch (...) {
    arrival.failure = Failure::current();
    report(log(), LogLevel::warning, "a channel is closed, as its initializer failed: {}", arrival.failure.message());
    terminate(errno_code(ECANCELED), way_to_drop());
  }
  if (!arrival.failure) HandlerList(*this).announce_additions();
  if (is_attached() && phase() == Phase::opening) phase_.store(Phase::active, std::memory_order_release);
  for (Task& operation : stop_parking()) operation();
}

void ChannelCore::settle_in(Arrival& arrival, const Promise<void>* registered) noexcept {
  const bool is_new = !initialized_;
  if (is_new) initialize(arrival);
  if (arrival.failure) {
    fail_if_asked(registered, arrival.failure);
  } else {
    HandlerList(*this).announce_additions();
    if (registered != nullptr) registered->try_success();
    told_registered_ = true;
    fire(Event::registered);
    if (is_new && !is_detached()) activate();
    if (!is_new) {
      set_pause(Pause::travelling, false);
      on_deferred();
    }
  }
  for (Task& operation : arrival.parked) operation();
  if (!arrival.failure && is_here() && loop().is_draining()) drain();
}

Errno ChannelCore::attach_socket() noexcept {
  if (descriptor() == no_descriptor) return 0;  // its opener makes one
  if (!has_addresses_.load() && profile_->local.family == Family::none) {
    if (const Errno error = loop().sockets().transport().prepare(descriptor())) return error;
    learn_addresses();
  }
  const Errno error = loop().sockets().attach(*this);
  if (error == 0) has_addresses_.store(true);
  return error;
}

void ChannelCore::learn_addresses() noexcept {
  // A socket with no peer, or whose peer has gone, keeps an empty address.
  static_cast<void>(loop().sockets().transport().local_address(descriptor(), profile_->local));
  static_cast<void>(loop().sockets().transport().peer_address(descriptor(), profile_->remote));
  has_addresses_.store(true);
}

/// Lets it read and tells its handlers, unless it has been told to close.
void ChannelCore::activate() noexcept {
  if (phase() == Phase::active) {
    pauses_ &= static_cast<std::uint8_t>(~static_cast<unsigned>(Pause::inactive));
    told_active_ = true;
    fire(Event::active);
  }
  on_deferred();
}

void ChannelCore::on_connected(Errno error) noexcept {
  if (const auto opener = extras().opener; opener && !terminating_) opener->on_connected(error);
}

void ChannelCore::on_deferred() noexcept {
  if (!is_attached()) return;
  if (is_connecting()) return report_writability();
  advance();
}

void ChannelCore::on_handed_over() noexcept {
  subscribed_ = false;
  forget_transport();
  if (is_connecting()) return std::shared_ptr(extras().opener)->resume();
  advance();
}

void ChannelCore::on_detached(Errno error) noexcept {
  subscribed_ = false;
  forget_transport();
  const Extras* const more = existing_extras();
  if (more != nullptr && more->journey) return std::shared_ptr(more->journey)->advance();
  if (terminating_) return finish_closing();
  if (error != 0) return terminate(errno_code(error));
  std::shared_ptr(more->opener)->try_next_address();
}

}  // namespace detail

Future<void> EventExecutor::register_channel(const Channel& channel) {
  return register_channel(channel, channel.make_promise());
}

Future<void> EventExecutor::register_channel(const Channel& channel, Promise<void> promise) {
  const Address peer = channel.remote_address();
  EventLoop& loop = next({.peer = peer.family != Family::none ? &peer : nullptr});
  detail::ChannelCore::of(channel).register_on(detail::Loop::of(loop), &promise);
  return promise.future();
}

}  // namespace loopyard
