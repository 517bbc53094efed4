#include "oversight/budget.hpp"

#include <algorithm>
#include <functional>

#include <loopyard/engine_limits.hpp>

#include "channel/channel_core.hpp"
#include "support/host.hpp"

namespace loopyard {

std::size_t default_max_queued_bytes() {
  static const std::size_t bytes = detail::available_memory() / 4;
  return bytes;
}

namespace detail {

void Budget::set_limit(std::size_t bytes) noexcept {
  limit_.store(bytes, std::memory_order_relaxed);
  if (exceeds(8)) ask_for_room();
}

void Budget::ask_for_room(const Backlog* except) noexcept {
  const std::lock_guard lock(mutex_);
  for (Backlog* backlog : backlogs_) {
    if (backlog == except || backlog->is_asked_.exchange(true)) continue;
    backlog->loop_.post([backlog] { backlog->make_room(); });
  }
}

std::size_t Budget::largest_holder(const Backlog& except) noexcept {
  const std::lock_guard lock(mutex_);
  std::size_t largest = 0;
  for (const Backlog* backlog : backlogs_) {
    // A holder that has just gone counts for as long as it is in the total, or others would be evicted for it.
    const std::size_t held = std::max(backlog->bytes(), backlog->told_.get());
    if (backlog != &except) largest = std::max(largest, std::min(backlog->largest_.get(), held));
  }
  return largest;
}

void Backlog::join() {
  const std::lock_guard lock(budget_->mutex_);
  budget_->backlogs_.push_back(this);
  budget_->loops_.set(budget_->backlogs_.size());
}

void Backlog::leave() noexcept {
  update_total();
  const std::lock_guard lock(budget_->mutex_);
  std::erase(budget_->backlogs_, this);
  budget_->loops_.set(budget_->backlogs_.size());
}

void Backlog::count_eviction() noexcept {
  evictions_.add(1);
  if (!warnings_.allows(loop_.now())) return;
  report(loop_.log(), LogLevel::warning,
         "{} aborts the channels that hold most, as the engine is past its max_queued_bytes of {}", loop_.name(),
         budget_->limit());
}

void Backlog::change_in_transit(std::size_t before, std::size_t now) noexcept {
  in_transit_.fetch_add(now - before, std::memory_order_relaxed);
  budget_->in_transit_.fetch_add(now - before, std::memory_order_relaxed);
}

void Backlog::update_total(std::size_t untold) noexcept {
  const std::size_t told = bytes() - std::min(bytes(), untold);
  budget_->total_.fetch_add(told - told_.get(), std::memory_order_acq_rel);
  told_.set(told);
  if (!budget_->exceeds(10)) under_ceiling_ = bytes();
}

void Backlog::tell_budget() noexcept {
  const bool has_grown = bytes() > told_.get();
  update_total(slack / 2);  // leaves room to move either way
  if (has_grown && budget_->exceeds(8)) budget_->ask_for_room();
}

void Backlog::make_room() {
  is_asked_.store(false);
  update_total();
  std::vector<std::pair<std::size_t, ChannelCore*>> holders;
  loop_.sockets().for_each([&](Socket& socket) {
    ChannelCore* const channel = socket.as_channel();
    if (channel != nullptr && channel->holding() != 0) holders.emplace_back(channel->holding(), channel);
  });
  std::ranges::sort(holders, std::greater(), &decltype(holders)::value_type::first);

  const std::size_t spared = budget_->largest_holder(*this) / 2;
  auto next = holders.begin();
  for (; next != holders.end() && budget_->exceeds(7) && (next->first >= spared || is_overgrown()); ++next) {
    next->second->evict();
    update_total();
  }

  // Other loops may have spared theirs for the sake of this figure.
  const std::size_t largest = next != holders.end() ? next->first : 0;
  const bool has_fallen = largest < largest_.get();
  largest_.set(largest);
  if (has_fallen && budget_->exceeds(7)) budget_->ask_for_room(this);
}

}  // namespace detail
}  // namespace loopyard
