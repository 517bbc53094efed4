#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <loopyard/detail/timer.hpp>

namespace loopyard::detail {

/// Timers in exact order of deadline and then of first arming. Those far off sit unsorted in a hierarchical wheel,
/// where arming and cancelling take constant time and touch no other timer. Those of one millisecond are sorted into
/// a run when it comes, and only latecomers that fall among them pay for a heap.
class TimerWheel {
 public:
  explicit TimerWheel(TimePoint now) noexcept : current_(tick_of(now)) {}

  void add(Timer& timer);
  void remove(Timer& timer) noexcept;

  /// Takes out the first timer if it is due.
  [[nodiscard]] Timer* pop_due(TimePoint now);

  /// When to call `pop_due` again: the first deadline, or earlier if many timers must be sorted before that is known.
  [[nodiscard]] TimePoint next_attention() noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::vector<Timer*> all() const;

  /// Whether most of the room that it has taken is idle, which `trim` gives back.
  [[nodiscard]] bool has_surplus() const noexcept { return peak_size_ > 4 * size_ + 4096; }
  void trim();

 private:
  static constexpr unsigned tick_bits = 20;
  static constexpr unsigned digit_bits = 6;
  static constexpr std::size_t slots_a_level = 1U << digit_bits;
  static constexpr std::size_t level_count = 8;  // enough for all 63 bits of a deadline

  // A timer's place is a slot's number, or one of these.
  static constexpr std::size_t in_run = level_count * slots_a_level;
  static constexpr std::size_t in_heap = in_run + 1;

  struct Slot {
    std::vector<Timer*> timers;  // one that has left is null
    std::size_t live = 0;
  };

  struct FirstSlot {
    std::size_t number;
    std::uint64_t start;
  };

  struct Entry {
    TimePoint deadline;
    std::uint64_t sequence;
    Timer* timer;

    bool operator<(const Entry& other) const noexcept {
      return deadline != other.deadline ? deadline < other.deadline : sequence < other.sequence;
    }
  };

  static std::uint64_t tick_of(TimePoint time) noexcept {
    return static_cast<std::uint64_t>(time.time_since_epoch().count()) >> tick_bits;
  }
  static void locate(Timer& timer, std::size_t place, std::size_t index) noexcept;

  void hang(Timer& timer, std::uint64_t tick);
  void remove_from_slot(std::size_t number, std::size_t index) noexcept;
  void vacate(std::size_t number) noexcept;
  void open_slot(const FirstSlot& first);
  [[nodiscard]] std::optional<FirstSlot> first_slot() const noexcept;
  [[nodiscard]] const Entry* first_entry() noexcept;
  void settle(std::size_t hole, Entry entry) noexcept;

  std::uint64_t current_;  // timers of this tick and before are in the run or the heap
  std::uint64_t last_sequence_ = 0;
  std::size_t size_ = 0;
  std::size_t peak_size_ = 0;
  std::vector<Entry> run_;  // sorted; an entry whose timer has left is null, but the last never is
  std::size_t run_start_ = 0;
  std::vector<Entry> heap_;
  std::array<std::uint64_t, level_count> occupied_{};
  std::array<Slot, level_count * slots_a_level> slots_;
};

}  // namespace loopyard::detail
