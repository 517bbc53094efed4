#include "channel/channel_core.hpp"
#include "channel/journey.hpp"
#include "support/report.hpp"

// An operation that cannot act at once goes through the loop's task queue, and `posted_` counts it until it runs.
// A channel leaves its loop only when that count is zero, so a poster who has raised it can trust `loop_`. While the
// channel has no loop, operations are parked in it instead. One that runs off the loop finds the channel closed.

namespace loopyard::detail {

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
    drop_ref();  // the operation's, or a channel that never gets a loop would keep itself alive
    return;
  }

  // A write that would be refused anyway must not abort a close that is sending a large one.
  if (takes_writes()) {
    if (!overflowed_.exchange(true)) post([] {});  // so that the loop looks
    if (is_here()) terminate(Errc::too_much_queued, Closing::reset);
  }
  posted_.fetch_add(weight, std::memory_order_relaxed);
  operation();
}

bool ChannelCore::admits_write(std::uint64_t on_their_way, std::uint64_t weight) noexcept {
  const std::uint64_t queued = on_their_way + queued_.load(std::memory_order_relaxed);
  if (queued > options().max_queued_bytes || overflowed_.load(std::memory_order_relaxed)) return false;
  if (queued + weight > options().high_water_mark && writable_.load(std::memory_order_relaxed)) writable_.store(false);
  return true;
}

void ChannelPort::finish_operation() noexcept {
  if (!is_here()) return;
  ChannelCore& channel = ChannelCore::of(*this);
  if (channel.overflowed_.load(std::memory_order_relaxed)) channel.terminate(Errc::too_much_queued, Closing::reset);
  if (!channel.writable_.load(std::memory_order_relaxed)) channel.defer();
  if (const Extras* more = channel.existing_extras(); more != nullptr && more->journey) {
    std::shared_ptr(more->journey)->advance();
  }
}

/// The caller runs what was parked before it returns to the task queue.
std::vector<Task> ChannelCore::stop_parking() noexcept {
  const std::lock_guard guard(lock_);
  Extras* const more = existing_extras();
  if (more != nullptr) posted_.fetch_add(std::exchange(more->parked_weight, 0), std::memory_order_relaxed);
  if (last_loop() != nullptr) posted_.fetch_and(~parking, std::memory_order_release);
  if (more == nullptr) return {};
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
