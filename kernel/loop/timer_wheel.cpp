#include "loop/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace loopyard::detail {
namespace {

constexpr std::size_t heap_arity = 4;
constexpr std::size_t prefetch_lead = 16;
constexpr unsigned place_bits = 10;

/// A slot with no more timers than this is searched, to spare the loop a wake-up at its start.
constexpr std::size_t worth_searching = 8;

}  // namespace

void TimerWheel::locate(Timer& timer, std::size_t place, std::size_t index) noexcept {
  timer.position_ = (index + 1) << place_bits | place;
}

void TimerWheel::add(Timer& timer) {
  if (timer.sequence_ == 0) timer.sequence_ = ++last_sequence_;
  peak_size_ = std::max(peak_size_, ++size_);
  if (const std::uint64_t tick = tick_of(timer.deadline()); tick > current_) return hang(timer, tick);

  const Entry entry{timer.deadline(), timer.sequence_, &timer};
  if (run_.empty() || run_.back() < entry) {
    locate(timer, in_run, run_.size());
    run_.push_back(entry);
  } else {
    heap_.emplace_back();
    settle(heap_.size() - 1, entry);
  }
}

void TimerWheel::hang(Timer& timer, std::uint64_t tick) {
  // Its level is the highest digit in which it differs from now.
  const auto level = static_cast<unsigned>(63 - std::countl_zero(tick ^ current_)) / digit_bits;
  const std::size_t digit = (tick >> (level * digit_bits)) % slots_a_level;
  const std::size_t number = level * slots_a_level + digit;
  Slot& slot = slots_[number];
  locate(timer, number, slot.timers.size());
  slot.timers.push_back(&timer);
  ++slot.live;
  occupied_[level] |= std::uint64_t{1} << digit;
}

void TimerWheel::remove(Timer& timer) noexcept {
  const std::size_t place = timer.position_ % (1U << place_bits);
  const std::size_t index = (std::exchange(timer.position_, 0) >> place_bits) - 1;
  --size_;
  if (place == in_run) {
    run_[index].timer = nullptr;
    while (run_.size() > run_start_ && run_.back().timer == nullptr) run_.pop_back();
    if (run_.size() == run_start_) run_.resize(run_start_ = 0);
  } else if (place == in_heap) {
    const Entry last = heap_.back();
    heap_.pop_back();
    if (last.timer != &timer) settle(index, last);
  } else {
    remove_from_slot(place, index);
  }
}

void TimerWheel::remove_from_slot(std::size_t number, std::size_t index) noexcept {
  Slot& slot = slots_[number];
  slot.timers[index] = nullptr;
  if (--slot.live == 0) return vacate(number);
  if (slot.timers.size() < 8 * slot.live + worth_searching) return;
  std::erase(slot.timers, nullptr);
  for (std::size_t kept = 0; kept < slot.live; ++kept) locate(*slot.timers[kept], number, kept);
}

void TimerWheel::vacate(std::size_t number) noexcept {
  slots_[number].timers.clear();
  slots_[number].live = 0;
  occupied_[number / slots_a_level] &= ~(std::uint64_t{1} << number % slots_a_level);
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
  if (run_start_ + prefetch_lead < run_.size()) __builtin_prefetch(run_[run_start_ + prefetch_lead].timer);
  Timer* const due = entry->timer;
  remove(*due);
  return due;
}

/// Moves on to the slot's start, and shares its timers among the lower levels and the run, which is empty.
void TimerWheel::open_slot(const FirstSlot& first) {
  current_ = first.start;
  const std::vector<Timer*>& timers = slots_[first.number].timers;
  for (std::size_t index = 0; index < timers.size(); ++index) {
    if (index + prefetch_lead < timers.size()) __builtin_prefetch(timers[index + prefetch_lead]);
    Timer* const timer = timers[index];
    if (timer == nullptr) continue;
    if (const std::uint64_t tick = tick_of(timer->deadline()); tick > current_) {
      hang(*timer, tick);
    } else {
      run_.push_back({timer->deadline(), timer->sequence_, timer});
    }
  }
  vacate(first.number);
  if (!std::is_sorted(run_.begin(), run_.end())) std::sort(run_.begin(), run_.end());
  for (std::size_t index = 0; index < run_.size(); ++index) locate(*run_[index].timer, in_run, index);
}

const TimerWheel::Entry* TimerWheel::first_entry() noexcept {
  if (run_.empty()) return heap_.empty() ? nullptr : &heap_.front();
  while (run_[run_start_].timer == nullptr) ++run_start_;
  return heap_.empty() || run_[run_start_] < heap_.front() ? &run_[run_start_] : &heap_.front();
}

TimePoint TimerWheel::next_attention() noexcept {
  if (const Entry* entry = first_entry()) return entry->deadline;
  const std::optional<FirstSlot> first = first_slot();
  if (!first) return never;
  const Slot& slot = slots_[first->number];
  if (slot.live > worth_searching) return TimePoint(Duration(first->start << tick_bits));
  TimePoint earliest = never;
  for (const Timer* timer : slot.timers) {
    if (timer != nullptr) earliest = std::min(earliest, timer->deadline());
  }
  return earliest;
}

std::optional<TimerWheel::FirstSlot> TimerWheel::first_slot() const noexcept {
  for (unsigned level = 0; size_ != 0 && level < level_count; ++level) {
    if (occupied_[level] == 0) continue;
    const auto digit = static_cast<std::size_t>(std::countr_zero(occupied_[level]));
    const std::uint64_t higher_digits = current_ >> ((level + 1) * digit_bits) << digit_bits;
    return FirstSlot{level * slots_a_level + digit, (higher_digits | digit) << (level * digit_bits)};
  }
  return std::nullopt;
}

std::vector<Timer*> TimerWheel::all() const {
  std::vector<Timer*> timers;
  timers.reserve(size_);
  for (const Entry& entry : run_) timers.push_back(entry.timer);
  for (const Entry& entry : heap_) timers.push_back(entry.timer);
  for (const Slot& slot : slots_) timers.insert(timers.end(), slot.timers.begin(), slot.timers.end());
  std::erase(timers, nullptr);
  return timers;
}

void TimerWheel::trim() {
  run_.shrink_to_fit();
  heap_.shrink_to_fit();
  for (Slot& slot : slots_) slot.timers.shrink_to_fit();
  peak_size_ = size_;
}

// The standard heap cannot remove from the middle, so each timer is told where it is.
void TimerWheel::settle(std::size_t hole, Entry entry) noexcept {
  const auto fill_from = [&](std::size_t source) {
    heap_[hole] = heap_[source];
    locate(*heap_[hole].timer, in_heap, hole);
    hole = source;
  };
  while (hole > 0 && entry < heap_[(hole - 1) / heap_arity]) fill_from((hole - 1) / heap_arity);
  for (std::size_t first = hole * heap_arity + 1; first < heap_.size(); first = hole * heap_arity + 1) {
    const Entry* const least =
        std::min_element(&heap_[first], heap_.data() + std::min(first + heap_arity, heap_.size()));
    if (!(*least < entry)) break;
    fill_from(static_cast<std::size_t>(least - heap_.data()));
  }
  heap_[hole] = entry;
  locate(*entry.timer, in_heap, hole);
}

}  // namespace loopyard::detail
