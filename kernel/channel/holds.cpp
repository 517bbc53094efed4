#include <algorithm>

#include "channel/handler_list.hpp"

namespace loopyard::detail {
namespace {

/// Less than this is not worth the room that counting takes, and the limit on connections bounds it.
constexpr std::size_t least_counted_input = 4 << 10;

}  // namespace

Hold& ChannelCore::hold_of(const HandlerNode& handler) {
  std::vector<Hold>& holds = extras().holds;
  const auto found = std::ranges::find(holds, &handler, &Hold::handler);
  return found != holds.end() ? *found : holds.emplace_back(Hold{&handler});
}

void ChannelCore::set_hold(const HandlerNode& handler, bool Hold::* which, bool on) {
  if (!on && existing_extras() == nullptr) return;
  hold_of(handler).*which = on;
  apply_holds();
}

void ChannelCore::set_hold(const HandlerNode& handler, std::size_t Hold::* which, std::size_t bytes) {
  Hold& hold = hold_of(handler);
  settle_output();
  // As for any write, the cap is on what came before it, and not on those that are still on their way.
  if (bytes > hold.*which && breaks_cap(queued_ + extras().held_output + held_replies(), bytes - hold.*which)) return;
  hold.*which = bytes;
  apply_holds();
}

void ChannelCore::hold_input(const HandlerNode& handler, std::size_t bytes) {
  if (bytes < least_counted_input) bytes = 0;
  if (bytes == 0 && (existing_extras() == nullptr || existing_extras()->handlers_input == 0)) return;
  const bool has_grown = bytes > std::exchange(hold_of(handler).input, bytes);
  apply_holds();
  if (!has_grown || !is_worth_evicting(holding())) return;
  // Room is made between tasks, and one round of reads from many peers can get this far before then.
  if (loop().backlog().is_overgrown() || loop().backlog().is_behind()) evict();
}

/// The handlers of a channel on its way out keep their input until a task removes them, and the loop may fall behind
/// with those.
void ChannelCore::count_leftovers() noexcept {
  Extras* const more = existing_extras();
  if (more == nullptr || !terminating_ || !is_here() || more->leftovers == more->handlers_input) return;
  loop().backlog().change_in_transit(std::exchange(more->leftovers, more->handlers_input), more->handlers_input);
}

void ChannelCore::drop_holds(const HandlerNode& handler) noexcept {
  Extras* const more = existing_extras();
  if (more != nullptr && std::erase_if(more->holds, [&](const Hold& hold) { return hold.handler == &handler; }) != 0) {
    apply_holds();
  }
}

void ChannelCore::apply_holds() noexcept {
  Extras& more = *existing_extras();
  Hold all{nullptr};
  for (const Hold& hold : more.holds) {
    all.reading |= hold.reading;
    all.reads_while_paused |= hold.reads_while_paused;
    all.output += hold.output;
    all.replies += hold.replies;
    all.input += hold.input;
  }
  const std::size_t earlier_output = more.held_output;
  recount([&] {
    more.held_output.store(all.output, std::memory_order_relaxed);
    more.held_replies.store(all.replies, std::memory_order_relaxed);
    more.handlers_input = all.input;
  });
  count_leftovers();
  const bool input_differs = std::exchange(more.reads_while_paused, all.reads_while_paused) != all.reads_while_paused;
  set_pause(Pause::by_handler, all.reading);
  if (!is_live()) return;

  if (input_differs && !is_reading()) defer();
  if (all.output == earlier_output) return;
  if (all.output > earlier_output && queued_bytes() > options().high_water_mark) writable_.store(false);
  apply_back_pressure();
  defer();
}

bool ChannelCore::takes_input() const noexcept {
  constexpr unsigned absolute = static_cast<unsigned>(Pause::inactive) | static_cast<unsigned>(Pause::travelling);
  if (is_reading()) return true;
  return (pauses_ & absolute) == 0 && existing_extras() != nullptr && existing_extras()->reads_while_paused;
}

void ChannelCore::flush_later(HandlerNode& handler) {
  if (!is_live()) return;
  extras().awaiting_flush.emplace_back(&handler);
  defer();
}

void ChannelCore::flush_handlers() noexcept {
  auto& waiting = existing_extras()->awaiting_flush;
  // Not those that ask again from here, which have another step coming.
  for (std::size_t count = waiting.size(); count != 0; --count) {
    const Ref<HandlerNode> handler = std::move(waiting.front());
    waiting.erase(waiting.begin());
    HandlerList(*this).flush(*handler);
  }
}

}  // namespace loopyard::detail
