#pragma once

#include <algorithm>
#include <cstdint>

namespace loopyard {

/// A place in the source, in one word. Calls that take a callable note theirs, so that the watchdog can name it.
/// A function of yours that wraps one of them can take a `Site site = Site::here()` too, and pass it on.
class Site {
 public:
  /// As a default argument, this is the place of the call.
  [[nodiscard]] static Site here(const char* file = __builtin_FILE(), std::uint64_t line = __builtin_LINE()) noexcept {
    return Site(reinterpret_cast<std::uintptr_t>(file) | std::clamp(line, first_line, last_line) << address_bits);
  }

  explicit Site(std::uint64_t word) noexcept : word_(word) {}
  [[nodiscard]] std::uint64_t word() const noexcept { return word_; }

  [[nodiscard]] const char* file() const noexcept {
    return reinterpret_cast<const char*>(static_cast<std::uintptr_t>(word_ ^ std::uint64_t{line()} << address_bits));
  }
  [[nodiscard]] unsigned line() const noexcept { return static_cast<unsigned>(word_ >> address_bits); }

 private:
  static constexpr int address_bits = 48;
  static constexpr std::uint64_t first_line = 1;  // a word with no line names a handler
  static constexpr std::uint64_t last_line = 0xffff;

  std::uint64_t word_;
};

}  // namespace loopyard
