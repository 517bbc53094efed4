#include "channel/channel_core.hpp"

#include <algorithm>

#include "channel/handler_list.hpp"
#include "oversight/culprit.hpp"
#include "support/report.hpp"

namespace loopyard::detail {

ChannelCore::ChannelCore(SocketRole role, Descriptor descriptor, Ref<Profile> profile, const Address& peer) noexcept
    : Socket(role, descriptor),
      profile_(std::move(profile)),
      peer_(PackedAddress::can_hold(peer) ? PackedAddress(peer) : PackedAddress()),
      movable_(options().movable) {
  pauses_ = static_cast<std::uint8_t>(Pause::inactive);
  if (!options().auto_read) pauses_ |= static_cast<std::uint8_t>(Pause::by_user);
}

ChannelCore::~ChannelCore() {
  outwait_watchdogs();
  if (descriptor() != no_descriptor) close_stray_socket(descriptor(), way_to_drop());
  if (existing_extras() != nullptr) {
    add_ref();  // so that none of the parked operations, as it goes, seems to hold the last count
    static_cast<void>(stop_parking());
  }
  if (phase() != Phase::closed) give_up_seat();
  HandlerList(*this).drop_all();
  delete existing_extras();
  if (Loop* last = last_loop()) last->drop_ref();
}

Loop* ChannelCore::last_loop() const noexcept {
  return static_cast<Loop*>(reinterpret_cast<EventLoop*>(loop_.load(std::memory_order_acquire) & ~away));
}

Address ChannelCore::local_address() const noexcept { return has_addresses_.load() ? profile_->local : Address(); }

Address ChannelCore::remote_address() const noexcept {
  if (!has_addresses_.load()) return {};
  return peer_ ? peer_.unpack() : profile_->remote;
}

Extras& ChannelCore::extras() {
  if (Extras* existing = existing_extras()) return *existing;
  auto made = std::make_unique<Extras>(*this);
  const std::lock_guard guard(lock_);
  if (existing_extras() == nullptr) {
    made->home->follow(last_loop());
    extras_.store(made.release(), std::memory_order_release);
  }
  return *existing_extras();
}

Future<void> ChannelCore::close_future() {
  Extras& more = extras();
  const std::lock_guard guard(lock_);
  if (more.closed) return more.closed->future();
  const Promise<void> closed(more.home.get());
  closed.set_uncancellable();
  if (phase() == Phase::closed) closed.try_success();
  return more.closed.emplace(closed).future();
}

std::error_code ChannelCore::close_reason() {
  const std::lock_guard guard(lock_);
  return existing_extras() != nullptr ? existing_extras()->close_reason : std::error_code();
}

void ChannelCore::note_close_reason(std::error_code reason) noexcept {
  if (!reason) return;
  Extras& more = extras();
  const std::lock_guard guard(lock_);
  if (!more.close_reason) more.close_reason = reason;
}

Failure ChannelCore::refusal() {
  const Overflow overflow = overflow_.load();
  const std::error_code cause = overflow != Overflow::none ? error_of(overflow) : close_reason();
  if (cause) return Error(fmt::format("the channel is closed: {}", cause.message()), Errc::channel_closed);
  return phase() >= Phase::closing ? Errc::channel_closed : Errc::output_shut_down;
}

void ChannelCore::fire_error(std::error_code error) noexcept {
  const Failure failure(error);
  fire(Event::error, &failure);
}

void ChannelCore::set_pause(Pause reason, bool on) noexcept {
  const bool was_reading = is_reading();
  const auto bit = static_cast<std::uint8_t>(reason);
  pauses_ = static_cast<std::uint8_t>(on ? pauses_ | bit : pauses_ & ~bit);
  if (was_reading == is_reading()) return;
  if (on) return update_subscription();  // at once, to end the burst
  resumed_ = true;
  defer();
}

void ChannelCore::update_subscription() noexcept {
  const bool wanted = wants_input();
  if (!is_attached() || subscribed_ == wanted) return;
  subscribed_ = wanted;
  transport().set_reading(id(), wanted);
}

void ChannelCore::pause_reading() noexcept {
  read_credit_ = ReadCredit::none;
  set_pause(Pause::by_user, true);
}

void ChannelCore::resume_reading() noexcept {
  read_credit_ = ReadCredit::none;
  set_pause(Pause::by_user, false);
}

void ChannelCore::allow_one_read() noexcept {
  if ((pauses_ & static_cast<std::uint8_t>(Pause::by_user)) == 0 && read_credit_ == ReadCredit::none) return;
  read_credit_ = ReadCredit::granted;
  set_pause(Pause::by_user, false);
}

std::size_t ChannelCore::undelivered_bytes() noexcept {
  if (!is_live() || descriptor() == no_descriptor) return 0;
  settle_output();
  return queued_.load(std::memory_order_relaxed) + loop().sockets().transport().unacknowledged_bytes(descriptor());
}

void ChannelCore::deliver(Parcel message) noexcept {
  if (read_credit_ == ReadCredit::granted) read_credit_ = ReadCredit::being_spent;
  const Serving serving(*this);
  HandlerList(*this).read_from_socket(message);
  if (read_credit_ == ReadCredit::being_spent) pause_reading();
}

std::size_t ChannelCore::queued_bytes() noexcept {
  if (is_here()) settle_output();
  const std::lock_guard guard(lock_);
  const Extras* const more = existing_extras();
  const std::uint64_t waiting = more != nullptr ? more->parked_weight + more->held_output : 0;
  return queued_.load(std::memory_order_relaxed) + (posted_.load(std::memory_order_relaxed) & ~parking) + waiting;
}

void ChannelCore::count_output(std::size_t bytes, bool refused) noexcept {
  if (bytes != queued_.load(std::memory_order_relaxed))
    recount([&] { queued_.store(bytes, std::memory_order_relaxed); });
  const bool is_high = refused && bytes > options().high_water_mark;
  if (is_high && writable_.load(std::memory_order_relaxed)) {
    writable_.store(false);
    defer();
  }
  if (backed_up_ ? bytes == 0 || bytes < options().low_water_mark : is_high) {
    backed_up_ = !backed_up_;
    apply_back_pressure();
  }
}

void ChannelCore::apply_back_pressure() noexcept {
  ChannelCore* const other = partner();
  set_pause(Pause::backed_up, backed_up_ && other == nullptr && profile_->pauses_when_backed_up);
  if (other == nullptr) return;
  other->set_pause(Pause::partner_backed_up, backed_up_ || existing_extras()->held_output > options().high_water_mark);
}

// Any thread may find the channel unwritable, but only this makes it writable again, and only after handlers have
// heard of the first change. So whoever waits for the second is always told.
void ChannelCore::report_writability() noexcept {
  if (writable_.load(std::memory_order_relaxed) || !takes_writes()) return;
  if (!reported_unwritable_) {
    reported_unwritable_ = true;
    fire(Event::writability_changed);
  }
  const std::size_t queued = queued_bytes();
  if (!takes_writes() || (queued != 0 && queued >= options().low_water_mark)) return;
  reported_unwritable_ = false;
  writable_.store(true);
  fire(Event::writability_changed);
}

bool ChannelCore::breaks_cap(std::size_t queued, std::size_t more) noexcept {
  if (queued > options().max_queued_bytes) {
    terminate(Errc::too_much_queued, Closing::reset);
    return true;
  }
  // Room is made between tasks, and one task that writes to many slow peers can get this far before then.
  if (!is_worth_evicting(queued + more) || !loop().backlog().is_overgrown()) return false;
  evict();
  return true;
}

std::size_t ChannelCore::holding() const noexcept {
  if (!is_live()) return 0;
  const std::size_t queued = queued_.load(std::memory_order_relaxed) + (keeps_block_ ? PagePool::block_bytes : 0);
  const Extras* const more = existing_extras();
  if (more == nullptr) return queued;
  return queued + more->held_output + more->held_replies + more->handlers_input + more->held_input.size();
}

void ChannelCore::couple(ChannelCore& other) {
  if (&other == this || !other.is_here()) throw Error("only two channels on one loop can be coupled");
  if (terminating_ || other.terminating_) throw Error("a closed channel cannot be coupled", Errc::channel_closed);
  if (partner() != nullptr || other.partner() != nullptr) throw Error("a channel can be coupled with only one other");
  if (extras().journey || other.extras().journey) throw Error("a channel cannot be coupled while it is moving");
  extras().partner = Ref(&other);
  other.extras().partner = Ref(this);
  apply_back_pressure();
  other.apply_back_pressure();
}

void ChannelCore::start_timer(Task task, Duration delay, const Promise<void>& done) {
  const Future<void> future = done.future();
  if (!is_live()) future.cancel();
  if (future.is_done()) return;
  const FutureCore* const key = &future.state();
  ChannelTimer& timer = extras().timers.try_emplace(key, *this, std::move(task), done).first->second;
  loop().timers().arm(timer, after(loop().now(), delay));
  future.add_listener([self = Ref(this)](const Future<void>& outcome) {
    if (!outcome.is_cancelled()) return;
    self->act([self, outcome] {
      if (!self->is_here()) return;
      if (auto entry = self->extras().timers.extract(&outcome.state())) self->loop().timers().disarm(entry.mapped());
    });
  });
}

void ChannelTimer::expire() noexcept {
  const auto self = channel_.extras().timers.extract(&future().state());
  const Serving serving(channel_);
  if (done_.set_uncancellable()) future().state().complete_with(task_);
}

void ChannelCore::stop_taking_writes() noexcept {
  settle_output();
  cursor_ = limit_ = nullptr;
  takes_writes_.store(false);
}

void ChannelCore::begin_closing() noexcept {
  if (phase() >= Phase::closing) return;
  phase_.store(Phase::closing, std::memory_order_release);
  stop_taking_writes();
  pauses_ |= static_cast<std::uint8_t>(Pause::inactive);
}

}  // namespace loopyard::detail
