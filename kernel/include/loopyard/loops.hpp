#pragma once

#include <cstddef>

#include <loopyard/time.hpp>

namespace loopyard {

/// A group's loops as a chooser sees them. Each figure is read live, so a chooser pays only for those it asks for.
/// [any thread]
class Loops {
 public:
  /// At least 1, and fixed for the life of the group.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Counts a channel from the moment that it is given to the loop, so a burst of accepts sees its own effect.
  [[nodiscard]] virtual std::size_t channels(std::size_t loop) const noexcept = 0;

  [[nodiscard]] virtual std::size_t pending_tasks(std::size_t loop) const noexcept = 0;

  /// The share of the last 100 to 200 ms that went on I/O and tasks, from 0 to 1.
  [[nodiscard]] virtual double busy_ratio(std::size_t loop) const noexcept = 0;

  /// All the time that has gone on I/O and tasks, for choosers that keep windows of their own.
  [[nodiscard]] virtual Duration busy_time(std::size_t loop) const noexcept = 0;

  /// The group's clock, which is virtual in a simulation.
  [[nodiscard]] virtual TimePoint now() const noexcept = 0;

 protected:
  explicit Loops(std::size_t size) noexcept : size_(size) {}
  ~Loops() = default;

 private:
  std::size_t size_;
};

}  // namespace loopyard
