#include "scheduler.hpp"

#include <algorithm>
#include <string>

namespace loopyard::sim {

namespace {

// Work takes no virtual time, so a task that renews itself would stop the clock. After this many turns with no pause,
// each further one has a cost.
constexpr std::size_t free_turns = 10'000;
constexpr std::chrono::microseconds cost_of_a_turn(100);

}  // namespace

void Scheduler::join(SteppedLoop& loop) { members_.push_back({&loop, ++joined_}); }

void Scheduler::leave(SteppedLoop& loop) {
  std::erase_if(members_, [&](const Member& member) { return member.loop == &loop; });
}

Scheduler::Member* Scheduler::find(const SteppedLoop& loop) {
  const auto found = std::ranges::find(members_, &loop, &Member::loop);
  return found == members_.end() ? nullptr : &*found;
}

void Scheduler::count_news(const SteppedLoop& loop, int change) {
  if (Member* member = find(loop)) member->news += change;
}

bool Scheduler::step(TimePoint limit) {
  for (;;) {
    run_due_actions();
    TimePoint next = actions_.empty() ? never : actions_.begin()->first;
    ready_.clear();
    for (Member& member : members_) {
      if (member.stepping) continue;
      const TimePoint work = member.news > 0 ? now() : member.loop->next_work();
      if (work <= now()) ready_.push_back(&member);
      next = std::min(next, work);
    }

    if (!ready_.empty()) {
      if (++turns_since_idle_ > free_turns) {
        if (now() >= limit) {
          turns_since_idle_ = 0;
          return false;
        }
        move_clock(std::min(limit, after(now(), cost_of_a_turn)));
      }
      take_turn(*ready_[below(ready_.size())]);
      return true;
    }

    turns_since_idle_ = 0;
    if (next == never || next > limit) {
      if (limit != never) move_clock(limit);
      return false;
    }
    move_clock(next);
  }
}

void Scheduler::run_due_actions() {
  while (!actions_.empty() && actions_.begin()->first <= now()) actions_.extract(actions_.begin()).mapped()();
}

void Scheduler::move_clock(TimePoint to) { now_.store(std::max(now(), to), std::memory_order_relaxed); }

void Scheduler::take_turn(Member& member) {
  trace("turn of loop", member.number);
  member.stepping = true;
  SteppedLoop* const loop = member.loop;
  const std::int64_t number = member.number;
  loop->step();
  // Loops may have joined or left meanwhile, this one included.
  const auto same = std::ranges::find(members_, number, &Member::number);
  if (same != members_.end()) same->stepping = false;
}

void Scheduler::trace(std::string_view what, std::int64_t subject, std::size_t amount) {
  const std::int64_t time = now().time_since_epoch().count();
  const auto mix = [this](auto value) {
    hash_ = (hash_ ^ static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 32;
  };
  for (const char letter : what) mix(letter);
  mix(time);
  mix(subject);
  mix(amount);
  if (!log_.is_enabled(LogLevel::debug)) return;
  log_.write(LogLevel::debug, "sim at " + std::to_string(time) + " ns: " + std::string(what) + " " +
                                  std::to_string(subject) + (amount != 0 ? ": " + std::to_string(amount) : ""));
}

}  // namespace loopyard::sim
