#include "loop/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace loopyard::detail {
namespace {

constexpr std::size_t heap_arity = 4;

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
  if (tick <= current_) {
    heap_.emplace_back();
    return settle(heap_.size() - 1, {timer.deadline(), timer.sequence_, &timer});
  }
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
  const HeapEntry last = heap_.back();
  heap_.pop_back();
  if (last.timer != &timer) settle(link / 2, last);
}

Timer* TimerWheel::pop_due(TimePoint now) {
  while (heap_.empty()) {
    const std::optional<FirstSlot> first = first_slot();
    if (!first || first->start > tick_of(now)) {
      current_ = std::max(current_, tick_of(now));
      return nullptr;
    }
    current_ = first->start;
    for (Timer* timer = std::exchange(*first->head, nullptr); timer != nullptr;) {
      place(*std::exchange(timer, timer->next_));
    }
  }
  if (heap_.front().deadline > now) return nullptr;
  Timer* const due = heap_.front().timer;
  remove(*due);
  return due;
}

TimePoint TimerWheel::next_attention() noexcept {
  if (!heap_.empty()) return heap_.front().deadline;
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
  for (const HeapEntry& entry : heap_) timers.push_back(entry.timer);
  for (const Level& level : levels_) {
    for (Timer* timer : level.slots) {
      for (; timer != nullptr; timer = timer->next_) timers.push_back(timer);
    }
  }
  return timers;
}

// The standard heap cannot remove from the middle, so each timer is told where it is.
void TimerWheel::settle(std::size_t hole, HeapEntry entry) noexcept {
  while (hole > 0 && entry < heap_[(hole - 1) / heap_arity]) {
    const std::size_t parent = (hole - 1) / heap_arity;
    put(std::exchange(hole, parent), heap_[parent]);
  }
  for (std::size_t first = hole * heap_arity + 1; first < heap_.size(); first = hole * heap_arity + 1) {
    const HeapEntry* const least =
        std::min_element(&heap_[first], heap_.data() + std::min(first + heap_arity, heap_.size()));
    if (!(*least < entry)) break;
    put(std::exchange(hole, static_cast<std::size_t>(least - heap_.data())), *least);
  }
  put(hole, entry);
}

void TimerWheel::put(std::size_t index, const HeapEntry& entry) noexcept {
  heap_[index] = entry;
  entry.timer->link_ = index * 2 + 1;
}

}  // namespace loopyard::detail
