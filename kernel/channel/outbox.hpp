#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <loopyard/transport.hpp>

#include "support/page_pool.hpp"

namespace loopyard::detail {

/// A stream's unsent bytes, in chunks that do not move while a send is in flight. A little fits inside it, and the
/// rest goes in a loop's pooled blocks.
class Outbox {
 public:
  using Pieces = std::array<ByteView, max_send_pieces>;

  Outbox() noexcept {}  // NOLINT(modernize-use-equals-default): its room need not be zeroed
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox();

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool has_blocks() const noexcept { return tail_ != &own_; }

  /// Where the next bytes go. Whoever writes there calls `commit` with their end.
  [[nodiscard]] std::span<std::byte> room() const noexcept { return {tail_->end, tail_->limit}; }
  void commit(std::byte* end) noexcept {
    size_ += static_cast<std::size_t>(end - tail_->end);
    tail_->end = end;
  }

  /// `may_move` says that no send is in flight.
  void append(ByteView data, PagePool& pool, bool may_move);

  /// Fills the front of `pieces`, leaving one free, and returns how many it filled.
  std::size_t gather(Pieces& pieces) const noexcept;

  /// Drops the first `count` bytes.
  void consume(std::size_t count, PagePool& pool) noexcept;

 private:
  struct Chunk {
    Chunk* next;
    std::byte* begin;
    std::byte* end;
    std::byte* limit;
  };

  void add_block(PagePool& pool);
  void rewind() noexcept;

  std::array<std::byte, 512> own_room_;
  Chunk own_{nullptr, own_room_.data(), own_room_.data(), own_room_.data() + own_room_.size()};
  Chunk* head_ = &own_;
  Chunk* tail_ = &own_;
  std::size_t size_ = 0;
};

}  // namespace loopyard::detail
