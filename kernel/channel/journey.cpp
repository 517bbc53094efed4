#include "channel/journey.hpp"

#include <algorithm>

namespace loopyard::detail {
namespace {

Failure obstacle_to_leaving(const ChannelCore& channel) {
  if (channel.phase() == ChannelCore::Phase::opening) return Error("a channel cannot leave its loop while it connects");
  return channel.phase() == ChannelCore::Phase::active ? Failure() : Errc::channel_closed;
}

}  // namespace

void Journey::start(ChannelCore& channel, Loop* target, const Promise<void>& done) noexcept {
  if (channel.is_here() && channel.extras().journey) {
    return channel.extras().journey->next_.push_back({&channel, Ref(target), done});
  }
  if (!done.set_uncancellable()) return;
  if (!channel.is_here()) return void(done.try_failure(Errc::channel_closed));

  const auto journey = std::make_shared<Journey>(channel.loop(), target, done);
  journey->channels_.emplace_back(&channel);
  if (channel.partner() != nullptr) journey->channels_.emplace_back(channel.partner());

  Failure obstacle;
  for (const auto& each : journey->channels_) obstacle = obstacle ? obstacle : obstacle_to_leaving(*each);
  if (target == nullptr && channel.partner() != nullptr) obstacle = Error("a coupled channel cannot be deregistered");
  if (target != nullptr && channel.check_fit(*target)) obstacle = Errc::wrong_transport;
  if (target != nullptr && target->is_shutting_down()) obstacle = target->shut_down_error();
  if (obstacle) return void(done.try_failure(obstacle));
  if (target == &channel.loop()) return void(done.try_success());

  channel.loop().add_pending_channel();
  for (const auto& each : journey->channels_) {
    each->extras().journey = journey;
    each->set_pause(ChannelCore::Pause::travelling, true);
    each->loop().sockets().detach(*each);
  }
}

void Journey::advance() noexcept {
  if (!std::all_of(channels_.begin(), channels_.end(), [](const auto& each) { return each->is_detached(); })) return;
  bool is_quiet = true;
  for (const auto& each : channels_) {
    const std::lock_guard guard(each->lock_);
    is_quiet &= (each->posted_.fetch_or(ChannelCore::parking) & ~ChannelCore::parking) == 0;
  }
  if (is_quiet) return depart();
  // Behind those operations. The last cannot be the one to call: a write that is refused never comes to the loop.
  source_->post([self = shared_from_this()] { self->advance(); });
}

/// They were asked for before any operation that is parked by now, so they go in front.
void Journey::park_next_journeys() noexcept {
  if (next_.empty()) return;
  ChannelCore& first = *channels_.front();
  Extras& more = first.extras();
  const std::lock_guard guard(first.lock_);
  more.parked_weight += ChannelCore::operation_overhead;
  // Like any parked operation, it has no count of its own until `stop_parking` gives it one.
  more.parked.emplace(more.parked.begin(), [port = Ref<ChannelCore>::adopt(&first), requests = std::move(next_)] {
    port->posted_.fetch_sub(ChannelCore::operation_overhead, std::memory_order_relaxed);
    for (const Request& next : requests) start(*next.channel, next.target.get(), next.done);
  });
}

void Journey::depart() noexcept {
  for (const auto& each : channels_) {
    each->told_registered_ = false;
    each->fire(Event::unregistered);
  }
  park_next_journeys();
  for (const auto& each : channels_) {
    if (!failure_) failure_ = obstacle_to_leaving(*each);
    each->forget_transport();
    each->extras().journey.reset();
    for (auto& [key, timer] : each->extras().timers) source_->timers().disarm(timer);
    source_->backlog().change(each->holding(), 0);
    each->loop_.fetch_or(ChannelCore::away, std::memory_order_release);
  }
  source_->remove_pending_channel();
  if (failure_) return arrive(*source_);
  if (target_) {
    source_->add_absent_channel();
    done_.future().add_listener([source = source_] { source->post([source] { source->remove_absent_channel(); }); });
    return send_to(*target_);
  }

  ChannelCore& only = *channels_.front();
  source_->channel_count().fetch_sub(1, std::memory_order_relaxed);
  bool must_close = false;
  {
    const std::lock_guard guard(only.lock_);
    only.owned_.store(false, std::memory_order_release);
    must_close = only.extras().close_asked;
  }
  only.drop_ref();
  done_.try_success();
  if (must_close) only.close_if_unowned();
}

void Journey::send_to(Loop& loop) noexcept {
  for (const auto& each : channels_) {
    const std::lock_guard guard(each->lock_);
    each->loop().channel_count().fetch_sub(1, std::memory_order_relaxed);
    each->point_at(loop);
  }
  if (loop.post([self = shared_from_this(), &loop] { self->arrive(loop); })) return;
  if (!failure_) {
    failure_ = loop.shut_down_error();
    return send_to(*source_);
  }
  for (const auto& each : channels_) {  // both loops have ended
    loop.channel_count().fetch_sub(1, std::memory_order_relaxed);
    each->close_unowned(Errc::loop_shut_down);
    each->drop_ref();
  }
  done_.try_failure(failure_);
}

void Journey::arrive(Loop& loop) noexcept {
  if (!failure_ && loop.is_shutting_down()) {
    failure_ = loop.shut_down_error();
    return send_to(*source_);
  }
  // Both are attached before either's handlers run, since those may reach for the other.
  std::vector<ChannelCore::Arrival> arrivals;
  arrivals.reserve(channels_.size());
  for (const auto& each : channels_) arrivals.push_back(each->land());
  for (std::size_t index = 0; index < channels_.size(); ++index) {
    if (!failure_) failure_ = arrivals[index].failure;
    channels_[index]->settle_in(arrivals[index], nullptr);
  }
  static_cast<void>(failure_ ? done_.try_failure(failure_) : done_.try_success());
}

}  // namespace loopyard::detail
