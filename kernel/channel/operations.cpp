#include "channel/channel_core.hpp"
#include "support/report.hpp"

// An operation that cannot act at once goes through the loop's task queue, and `posted_` counts it until it runs.
// A channel leaves its loop only when that count is zero, so a poster who has raised it can trust `loop_`. While the
// channel has no loop, operations are parked in it instead. One that runs off the loop finds the channel closed.

namespace loopyard::detail {
namespace {

/// The engine counts a channel's writes on their way in steps of this, so that small ones write nothing it shares.
constexpr std::uint64_t counting_step = 64 << 10;

}  // namespace

void ChannelPort::append_slowly(ByteView data) noexcept { ChannelCore::of(*this).write_bytes(data); }

void ChannelPort::enqueue(std::uint64_t weight, bool is_write, Task operation) noexcept {
  ChannelCore::of(*this).enqueue(weight, is_write, operation);
}

void ChannelCore::enqueue(std::uint64_t weight, bool is_write, Task& operation) noexcept {
  std::uint64_t seen = posted_.load(std::memory_order_acquire);
  bool admitted = true;
  while (admitted) {
    if ((seen & parking) == 0) {
      admitted = !is_write || admits_write(seen, weight);
      if (!admitted || !posted_.compare_exchange_weak(seen, seen + weight, std::memory_order_acquire)) continue;
      if (const std::uint64_t steps = (seen + weight) / counting_step - seen / counting_step; is_write && steps != 0) {
        count_on_its_way(steps * counting_step, operation);
      }
      if (!loop().post(operation)) operation();
      return;
    }
    Extras& more = extras();
    const std::lock_guard guard(lock_);
    seen = posted_.load(std::memory_order_acquire);
    if ((seen & parking) == 0) continue;
    admitted = phase() != Phase::closed && (!is_write || admits_write((seen & ~parking) + more.parked_weight, weight));
    if (!admitted) continue;
    more.parked.push_back(std::move(operation));
    more.parked_weight += weight;
    more.resets_if_dropped |= is_write;
    drop_ref();  // the operation's, or a channel that never gets a loop would keep itself alive
    return;
  }

  // A write that would be refused anyway must not abort a close that is sending a large one.
  if (takes_writes()) {
    if (note_overflow(Overflow::own)) post([] {});  // so that the loop looks
    if (is_here()) act_on_overflow();
  }
  posted_.fetch_add(weight, std::memory_order_relaxed);
  operation();
}

/// The caller has raised `posted_`, and will post `write`.
void ChannelCore::count_on_its_way(std::size_t bytes, Task& write) noexcept {
  Backlog& backlog = loop().backlog();
  if (backlog.is_behind(bytes) && takes_writes()) static_cast<void>(note_overflow(Overflow::engine));
  backlog.change_in_transit(0, bytes);
  write = [&backlog, bytes, counted = std::move(write)]() mutable {
    backlog.change_in_transit(bytes, 0);
    counted();
  };
}

/// Returns whether it is the first.
bool ChannelCore::note_overflow(Overflow whose) noexcept {
  Overflow none = Overflow::none;
  return overflow_.compare_exchange_strong(none, whose);
}

void ChannelCore::act_on_overflow() noexcept {
  const Overflow overflow = overflow_.load(std::memory_order_relaxed);
  if (overflow != Overflow::none) terminate(error_of(overflow), Closing::reset);
}

bool ChannelCore::admits_write(std::uint64_t on_their_way, std::uint64_t weight) noexcept {
  const std::uint64_t queued = on_their_way + queued_.load(std::memory_order_relaxed);
  if (queued > options().max_queued_bytes || overflow_.load(std::memory_order_relaxed) != Overflow::none) return false;
  if (queued + weight > options().high_water_mark && writable_.load(std::memory_order_relaxed)) writable_.store(false);
  return true;
}

void ChannelPort::finish_operation() noexcept {
  if (!is_here()) return;
  ChannelCore& channel = ChannelCore::of(*this);
  channel.act_on_overflow();
  if (!channel.writable_.load(std::memory_order_relaxed)) channel.defer();
}

/// The caller runs what was parked before it returns to the task queue.
std::vector<Task> ChannelCore::stop_parking() noexcept {
  const std::lock_guard guard(lock_);
  Extras* const more = existing_extras();
  if (more != nullptr) posted_.fetch_add(std::exchange(more->parked_weight, 0), std::memory_order_relaxed);
  if (last_loop() != nullptr) posted_.fetch_and(~parking, std::memory_order_release);
  if (more == nullptr) return {};
  more->resets_if_dropped = false;
  for (std::size_t count = more->parked.size(); count != 0; --count) add_ref();
  return std::exchange(more->parked, {});
}

void ChannelExecutor::execute(Task task) {
  require_callable(task, "execute");
  const Loop* const loop = channel_.last_loop();
  if (loop != nullptr && loop->is_shutdown() &&
      (channel_.is_owned() || channel_.phase() == ChannelCore::Phase::closed)) {
    loop->throw_shut_down();
  }
  channel_.post([&channel = channel_, task = std::move(task)]() mutable {
    const Serving serving(channel);
    run_guarded(channel.log(), "a task", task);
  });
}

const RefCounted* ChannelExecutor::lifetime() const noexcept { return &channel_; }

}  // namespace loopyard::detail
