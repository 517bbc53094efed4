#include "loop/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace loopyard::detail {
namespace {

constexpr std::size_t heap_arity = 4;

// The low bits of a sorted timer's link. The rest is its index.
constexpr std::uintptr_t in_heap = 1;
constexpr std::uintptr_t in_run = 3;

/// A slot with no more timers than this is searched, to spare the loop a wake-up at its start.
constexpr int worth_searching = 8;

}  // namespace

void TimerWheel::add(Timer& timer) {
  if (timer.sequence_ == 0) timer.sequence_ = ++last_sequence_;
  place(timer);
  ++size_;
}

void TimerWheel::place(Timer& timer) {
  const std::uint64_t tick = tick_of(timer.deadline());
  if (tick > current_) return hang(timer, tick);
  const Entry entry{timer.deadline(), timer.sequence_, &timer};
  if (run_.empty() || run_.back() < entry) {
    timer.link_ = run_.size() * 4 + in_run;
    run_.push_back(entry);
  } else {
    heap_.emplace_back();
    settle(heap_.size() - 1, entry);
  }
}

void TimerWheel::hang(Timer& timer, std::uint64_t tick) noexcept {
  // Its level is the highest digit in which it differs from now.
  const auto level = static_cast<unsigned>(63 - std::countl_zero(tick ^ current_)) / slot_bits;
  const std::size_t slot = (tick >> (level * slot_bits)) % slots_a_level;
  levels_[level].occupied |= std::uint64_t{1} << slot;
  Timer*& head = levels_[level].slots[slot];
  timer.next_ = std::exchange(head, &timer);
  timer.link_ = reinterpret_cast<std::uintptr_t>(&head);
  if (timer.next_ != nullptr) timer.next_->link_ = reinterpret_cast<std::uintptr_t>(&timer.next_);
}

void TimerWheel::remove(Timer& timer) noexcept {
  const std::uintptr_t link = std::exchange(timer.link_, 0);
  --size_;
  if (link % 2 == 0) {
    *reinterpret_cast<Timer**>(link) = timer.next_;
    if (timer.next_ != nullptr) timer.next_->link_ = link;
    return;
  }
  if (link % 4 == in_run) {
    run_[link / 4].timer = nullptr;
    while (run_.size() > run_start_ && run_.back().timer == nullptr) run_.pop_back();
    if (run_.size() == run_start_) run_.resize(run_start_ = 0);
    return;
  }
  const Entry last = heap_.back();
  heap_.pop_back();
  if (last.timer != &timer) settle(link / 4, last);
}

Timer* TimerWheel::pop_due(TimePoint now) {
  const Entry* entry = first_entry();
  for (; entry == nullptr; entry = first_entry()) {
    const std::optional<FirstSlot> first = first_slot();
    if (!first || first->start > tick_of(now)) {
      current_ = std::max(current_, tick_of(now));
      return nullptr;
    }
    open_slot(*first);
  }
  if (entry->deadline > now) return nullptr;
  constexpr std::size_t prefetch_lead = 8;
  if (run_start_ + prefetch_lead < run_.size()) __builtin_prefetch(run_[run_start_ + prefetch_lead].timer);
  Timer* const due = entry->timer;
  remove(*due);
  return due;
}

/// Moves on to the slot's start, and shares its timers among the lower levels and the run, which is empty.
void TimerWheel::open_slot(const FirstSlot& slot) {
  current_ = slot.start;
  for (Timer* next = std::exchange(*slot.head, nullptr); next != nullptr;) {
    Timer& timer = *std::exchange(next, next->next_);
    if (const std::uint64_t tick = tick_of(timer.deadline()); tick > current_) {
      hang(timer, tick);
    } else {
      run_.push_back({timer.deadline(), timer.sequence_, &timer});
    }
  }
  std::reverse(run_.begin(), run_.end());  // the order of arming, which is often the right one
  if (!std::is_sorted(run_.begin(), run_.end())) std::sort(run_.begin(), run_.end());
  for (std::size_t index = 0; index < run_.size(); ++index) run_[index].timer->link_ = index * 4 + in_run;
}

const TimerWheel::Entry* TimerWheel::first_entry() noexcept {
  if (run_.empty()) return heap_.empty() ? nullptr : &heap_.front();
  while (run_[run_start_].timer == nullptr) ++run_start_;  // the last is never null
  return heap_.empty() || run_[run_start_] < heap_.front() ? &run_[run_start_] : &heap_.front();
}

TimePoint TimerWheel::next_attention() noexcept {
  if (const Entry* entry = first_entry()) return entry->deadline;
  const std::optional<FirstSlot> first = first_slot();
  if (!first) return never;
  TimePoint earliest = never;
  int searched = 0;
  for (const Timer* timer = *first->head; timer != nullptr; timer = timer->next_) {
    if (++searched > worth_searching) return TimePoint(Duration(first->start << tick_bits));
    earliest = std::min(earliest, timer->deadline());
  }
  return earliest;
}

std::optional<TimerWheel::FirstSlot> TimerWheel::first_slot() noexcept {
  if (size_ == 0) return std::nullopt;
  unsigned shift = 0;
  for (Level& level : levels_) {
    for (; level.occupied != 0; level.occupied &= level.occupied - 1) {
      const auto slot = static_cast<std::size_t>(std::countr_zero(level.occupied));
      if (level.slots[slot] == nullptr) continue;
      const std::uint64_t higher_digits = current_ >> (shift + slot_bits) << slot_bits;
      return FirstSlot{&level.slots[slot], (higher_digits | slot) << shift};
    }
    shift += slot_bits;
  }
  return std::nullopt;
}

std::vector<Timer*> TimerWheel::all() const {
  std::vector<Timer*> timers;
  timers.reserve(size_);
  for (const Entry& entry : heap_) timers.push_back(entry.timer);
  for (const Entry& entry : run_) {
    if (entry.timer != nullptr) timers.push_back(entry.timer);
  }
  for (const Level& level : levels_) {
    for (Timer* timer : level.slots) {
      for (; timer != nullptr; timer = timer->next_) timers.push_back(timer);
    }
  }
  return timers;
}

// The standard heap cannot remove from the middle, so each timer is told where it is.
void TimerWheel::settle(std::size_t hole, Entry entry) noexcept {
  while (hole > 0 && entry < heap_[(hole - 1) / heap_arity]) {
    const std::size_t parent = (hole - 1) / heap_arity;
    put(std::exchange(hole, parent), heap_[parent]);
  }
  for (std::size_t first = hole * heap_arity + 1; first < heap_.size(); first = hole * heap_arity + 1) {
    const Entry* const least =
        std::min_element(&heap_[first], heap_.data() + std::min(first + heap_arity, heap_.size()));
    if (!(*least < entry)) break;
    put(std::exchange(hole, static_cast<std::size_t>(least - heap_.data())), *least);
  }
  put(hole, entry);
}

void TimerWheel::put(std::size_t index, const Entry& entry) noexcept {
  heap_[index] = entry;
  entry.timer->link_ = index * 4 + in_heap;
}

}  // namespace loopyard::detail
