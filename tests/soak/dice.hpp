#pragma once

#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include <loopyard/time.hpp>

namespace soak {

/// Every choice of a soak comes from its seed, through one of these. [one thread at a time]
class Dice {
 public:
  explicit Dice(std::uint64_t seed)
      : random_(static_cast<std::uint32_t>(std::hash<std::string>()(std::to_string(seed)))) {}

  [[nodiscard]] Dice fork() { return Dice(random_()); }
  [[nodiscard]] std::size_t below(std::size_t limit) { return random_() % limit; }
  [[nodiscard]] bool one_in(std::size_t count) { return below(count) == 0; }

  /// Below 2 to the power of `bits`, with each order of magnitude as likely as any other.
  [[nodiscard]] std::size_t size(std::size_t bits) { return below(std::size_t{2} << below(bits)); }

  [[nodiscard]] loopyard::Duration up_to(loopyard::Duration most) {
    return loopyard::Duration(below(static_cast<std::size_t>(most.count())));
  }

  template <class Range>
  [[nodiscard]] auto& pick(Range& range) {
    return *std::next(range.begin(), static_cast<std::ptrdiff_t>(below(range.size())));
  }

  /// Up to a megabyte of noise, so that a byte from another place or another connection shows.
  [[nodiscard]] std::string_view bytes(std::size_t count) {
    static const std::string noise = [] {
      std::minstd_rand source(1);
      std::string made(2 << 20, '\0');
      for (char& byte : made) byte = static_cast<char>(source() >> 8);
      return made;
    }();
    return std::string_view(noise).substr(below(1 << 20), count);
  }

 private:
  std::minstd_rand random_;
};

}  // namespace soak
