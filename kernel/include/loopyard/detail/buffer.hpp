#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <loopyard/bytes.hpp>

namespace loopyard::detail {

/// Bytes that grow at their end. Large room passes from one buffer to the next through the current loop, since fresh
/// pages cost more than the copy into them. The loop lets go of it when it is quiet.
class Buffer {
 public:
  /// Below this the allocator is as quick.
  static constexpr std::size_t least_spare_bytes = 16 << 10;

  Buffer() noexcept = default;
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer other) noexcept {
    bytes_.swap(other.bytes_);
    return *this;
  }
  ~Buffer() {
    if (capacity() >= least_spare_bytes) give_back();
  }

  [[nodiscard]] std::byte* data() noexcept { return bytes_.data(); }
  [[nodiscard]] ByteView view() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return bytes_.capacity(); }
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }

  void append(ByteView more) {
    if (const std::size_t needed = size() + more.size(); needed > capacity() && needed >= least_spare_bytes) {
      take_spare(needed);
    }
    bytes_.insert(bytes_.end(), more.begin(), more.end());
  }

  /// Keeps the room.
  void clear() noexcept { bytes_.clear(); }

 private:
  void take_spare(std::size_t needed);
  void give_back() noexcept;

  std::vector<std::byte> bytes_;
};

}  // namespace loopyard::detail
