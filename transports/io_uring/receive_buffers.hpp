#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <system_error>
#include <utility>
#include <vector>

#include <liburing.h>

#include <loopyard/bytes.hpp>

namespace loopyard::uring {

/// The buffers from which the system picks one for each receive. It goes round all that are on offer, so only about as
/// many are offered as recent turns used: the rest stay out of memory, and these stay in the cache.
class ReceiveBuffers {
 public:
  static constexpr std::uint16_t group = 0;

  explicit ReceiveBuffers(unsigned count)
      : count_(count), ring_size_(std::bit_ceil(count)), spare_(count), memory_(map(mapped_size())) {
    std::iota(spare_.rbegin(), spare_.rend(), std::uint16_t{0});
  }
  ReceiveBuffers(const ReceiveBuffers&) = delete;
  ReceiveBuffers& operator=(const ReceiveBuffers&) = delete;
  ~ReceiveBuffers() { ::munmap(memory_, mapped_size()); }

  [[nodiscard]] io_uring_buf_reg registration() const noexcept {
    io_uring_buf_reg registration{};
    registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory_);
    registration.ring_entries = ring_size_;
    registration.bgid = group;
    return registration;
  }

  /// Takes back a buffer that the system has used. Its bytes last until the next `offer`.
  [[nodiscard]] const std::byte* take(std::uint16_t buffer) noexcept {
    spare_.push_back(buffer);
    return bytes_of(buffer);
  }

  /// Counts a stream that used buffers in this turn, or found none. One that floods does not raise the offer.
  void note_reader() noexcept { ++readers_; }

  /// Begins a turn.
  void offer() noexcept {
    if (++turns_ % turns_remembered == 0) most_readers_ /= 2;
    most_readers_ = std::max(most_readers_, std::exchange(readers_, 0));
    const std::size_t kept = count_ - std::min(count_, most_readers_ + most_readers_ / 2 + fewest_offered);
    auto* const ring = static_cast<io_uring_buf_ring*>(memory_);
    int added = 0;
    for (; spare_.size() > kept; spare_.pop_back()) {
      io_uring_buf_ring_add(ring, bytes_of(spare_.back()), buffer_size, spare_.back(),
                            io_uring_buf_ring_mask(ring_size_), added++);
    }
    io_uring_buf_ring_advance(ring, added);
  }

 private:
  static constexpr unsigned buffer_size = 64 * 1024 + 64;  // The odd line spreads the buffers over the cache's sets.
  static constexpr unsigned fewest_offered = 8;
  static constexpr unsigned turns_remembered = 4096;

  static void* map(std::size_t size) {
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mapping the receive buffers");
    ::madvise(memory, size, MADV_NOHUGEPAGE);  // A small message should make one page resident, not 2 MiB.
    return memory;
  }

  /// The ring comes first, since it must start a page.
  [[nodiscard]] std::size_t offset_of(std::size_t buffer) const noexcept {
    return std::max<std::size_t>(ring_size_ * sizeof(io_uring_buf), 64) + buffer * buffer_size;
  }
  [[nodiscard]] std::size_t mapped_size() const noexcept { return offset_of(count_); }
  [[nodiscard]] std::byte* bytes_of(std::uint16_t buffer) const noexcept {
    return static_cast<std::byte*>(memory_) + offset_of(buffer);
  }

  unsigned count_;
  unsigned ring_size_;
  std::vector<std::uint16_t> spare_;  // Not on offer. The last was used most recently.
  void* memory_;
  unsigned readers_ = 0;
  unsigned most_readers_ = 0;
  unsigned turns_ = 0;
};

}  // namespace loopyard::uring
