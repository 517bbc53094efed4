#pragma once

#include <cstddef>
#include <string>

namespace loopyard::testing {

/// `size` bytes of the endless text `0000000 0000001 0000002 …`, from `offset` on. Any byte that is lost, repeated or
/// moved changes it, and a failure shows where. The numbers are hexadecimal, and start again after 2 GiB.
[[nodiscard]] inline std::string numbered_bytes(std::size_t size, std::size_t offset = 0) {
  std::string text(size, ' ');
  for (char& letter : text) {
    const std::size_t column = offset % 8;
    if (column != 7) letter = "0123456789abcdef"[(offset / 8 >> (4 * (6 - column))) & 15];
    ++offset;
  }
  return text;
}

}  // namespace loopyard::testing
