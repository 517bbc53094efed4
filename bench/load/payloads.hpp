#pragma once

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>

namespace bench {

/// Requests that differ from one to the next yet cost nothing to make: windows that slide over random bytes.
class Payloads {
 public:
  /// A request is `size` plain bytes or, if `frames` is not 0, that many frames with bodies of `size` bytes.
  Payloads(std::size_t size, std::size_t frames)
      : step_(frames == 0 ? 1 : sizeof(std::uint32_t) + size),
        length_(frames == 0 ? size : frames * step_),
        windows_(std::clamp<std::size_t>(256 * 1024 / step_, 3, 4093)),
        bytes_(length_ + (windows_ - 1) * step_, '\0') {
    std::ranges::generate(bytes_, [random = std::minstd_rand()]() mutable { return static_cast<char>(random() >> 8); });
    if (frames == 0) return;
    const std::uint32_t header = htonl(static_cast<std::uint32_t>(size));
    for (std::size_t at = 0; at < bytes_.size(); at += step_) std::memcpy(&bytes_[at], &header, sizeof header);
  }

  [[nodiscard]] std::string_view operator[](std::size_t serial) const {
    return {&bytes_[serial % windows_ * step_], length_};
  }

 private:
  std::size_t step_;
  std::size_t length_;
  std::size_t windows_;
  std::string bytes_;
};

}  // namespace bench
