#pragma once

#include <cstddef>
#include <vector>

namespace loopyard::detail {

/// The room that a loop's large `Buffer`s have finished with. [loop thread]
class SpareRoom {
 public:
  using Room = std::vector<std::byte>;

  /// The smallest that holds `bytes`, or one with no capacity.
  [[nodiscard]] Room take(std::size_t bytes) noexcept;

  /// Past `allowance` bytes, or its own limits, it frees the oldest.
  void give(Room room, std::size_t allowance) noexcept;

  [[nodiscard]] bool has_surplus() const noexcept { return !spares_.empty(); }

  /// Frees about as much as takes a millisecond or two.
  void trim_some() noexcept;

 private:
  static constexpr std::size_t most_spares = 64;
  static constexpr std::size_t most_bytes = 64 << 20;

  Room remove(std::vector<Room>::iterator spare) noexcept;

  std::vector<Room> spares_;  // oldest first
  std::size_t bytes_ = 0;
};

}  // namespace loopyard::detail
