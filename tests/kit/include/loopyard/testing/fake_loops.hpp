#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include <loopyard/chooser.hpp>
#include <loopyard/loops.hpp>

namespace loopyard::testing {

/// Loops whose figures a test sets, to try a chooser with no engine. Many threads may read them while none writes.
///
///     FakeLoops loops(4);
///     loops[2].channels = 100;
///     EXPECT_NE(chooser.choose(loops, {}), 2);
class FakeLoops final : public Loops {
 public:
  struct Figures {
    std::size_t channels = 0;
    std::size_t pending_tasks = 0;
    double busy_ratio = 0;
    Duration busy_time{};
  };

  explicit FakeLoops(std::size_t size) : Loops(size), figures_(size) {
    if (size == 0) throw std::invalid_argument("a group has at least one loop");
  }

  [[nodiscard]] Figures& operator[](std::size_t loop) { return figures_.at(loop); }

  /// Moves the clock, and adds to each loop's busy time in proportion to its busy ratio.
  void advance(Delay delay) {
    const Duration elapsed = after(now_, delay) - now_;
    now_ += elapsed;
    for (Figures& loop : figures_) loop.busy_time += std::chrono::duration_cast<Duration>(elapsed * loop.busy_ratio);
  }

  /// Asks `chooser`, and counts a channel on the loop that it picks. Throws `std::out_of_range` if there is none such.
  std::size_t add_channel(Chooser& chooser, const Hint& hint = {}) {
    const std::size_t chosen = chooser.choose(*this, hint);
    if (chosen >= size()) {
      throw std::out_of_range("the chooser picked index " + std::to_string(chosen) + " of " + std::to_string(size()));
    }
    ++figures_[chosen].channels;
    return chosen;
  }

  // A chooser that asks about a loop that does not exist ends the program here.
  [[nodiscard]] std::size_t channels(std::size_t loop) const noexcept override { return at(loop).channels; }
  [[nodiscard]] std::size_t pending_tasks(std::size_t loop) const noexcept override { return at(loop).pending_tasks; }
  [[nodiscard]] double busy_ratio(std::size_t loop) const noexcept override { return at(loop).busy_ratio; }
  [[nodiscard]] Duration busy_time(std::size_t loop) const noexcept override { return at(loop).busy_time; }
  [[nodiscard]] TimePoint now() const noexcept override { return now_; }

 private:
  [[nodiscard]] const Figures& at(std::size_t loop) const { return figures_.at(loop); }

  std::vector<Figures> figures_;
  TimePoint now_{};
};

}  // namespace loopyard::testing
