#pragma once

#include <cstddef>
#include <utility>

#include <loopyard/detail/buffer.hpp>

namespace loopyard::detail {

/// Input that has arrived and is not yet used. Each byte is copied a bounded number of times, however it comes and
/// goes.
class HeldBytes {
 public:
  [[nodiscard]] ByteView view() const noexcept { return bytes_.view().skip(used_); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size() - used_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return bytes_.capacity(); }
  [[nodiscard]] bool empty() const noexcept { return bytes_.size() == used_; }

  void append(ByteView data) { bytes_.append(data); }

  /// Views of those bytes last until `append` or `trim`.
  void consume(std::size_t count) noexcept { used_ += count; }

  /// Gives back the room of what was consumed, once that is the greater part.
  void trim() {
    if (used_ == 0 || used_ < size()) return;
    Buffer rest;
    rest.append(view());
    bytes_ = std::move(rest);
    used_ = 0;
  }

 private:
  Buffer bytes_;
  std::size_t used_ = 0;
};

}  // namespace loopyard::detail
