#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <loopyard/detail/timer.hpp>

namespace loopyard::detail {

/// Timers in exact order of deadline and then of first arming. Those far off sit unsorted in a hierarchical wheel,
/// where arming and cancelling take constant time; those of one millisecond are sorted when it comes, and only
/// latecomers that fall among them pay for a heap.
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

  [[nodiscard]] bool has_surplus() const noexcept { return size_ < 1024 && heap_.capacity() + run_.capacity() > 8192; }
  void trim() {
    heap_.shrink_to_fit();
    run_.shrink_to_fit();
  }

 private:
  static constexpr unsigned tick_bits = 20;
  static constexpr unsigned slot_bits = 6;
  static constexpr std::size_t slots_a_level = 1U << slot_bits;
  static constexpr std::size_t level_count = 8;  // enough for all 63 bits of a deadline

  struct Level {
    std::uint64_t occupied = 0;  // a bit may outlast its slot's last timer
    std::array<Timer*, slots_a_level> slots{};
  };

  struct FirstSlot {
    Timer** head;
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

  void place(Timer& timer);
  void hang(Timer& timer, std::uint64_t tick) noexcept;
  void open_slot(const FirstSlot& slot);
  [[nodiscard]] const Entry* first_entry() noexcept;
  [[nodiscard]] std::optional<FirstSlot> first_slot() noexcept;
  void settle(std::size_t hole, Entry entry) noexcept;
  void put(std::size_t index, const Entry& entry) noexcept;

  std::uint64_t current_;  // timers of this tick and before are in the run or the heap
  std::uint64_t last_sequence_ = 0;
  std::size_t size_ = 0;
  std::vector<Entry> run_;  // sorted; an entry whose timer has left is null
  std::size_t run_start_ = 0;
  std::vector<Entry> heap_;
  std::array<Level, level_count> levels_;
};

}  // namespace loopyard::detail
