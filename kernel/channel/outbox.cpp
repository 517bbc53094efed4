#include "channel/outbox.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

namespace loopyard::detail {

Outbox::~Outbox() {
  if (size_ == 0) return;
  PagePool unmapper;  // a channel that dies with no loop has no pool to give them to
  consume(size_, unmapper);
}

void Outbox::append(ByteView data, PagePool& pool, bool may_move) {
  if (data.size() > room().size() && tail_ == &own_ && may_move) {
    // One piece sends faster than two.
    const ByteView own(own_.begin, std::exchange(size_, 0));
    add_block(pool);
    head_ = tail_;
    commit(std::copy(own.begin(), own.end(), tail_->end));
  }
  while (!data.empty()) {
    if (room().empty()) add_block(pool);
    const ByteView part = data.first(room().size());
    commit(std::copy(part.begin(), part.end(), tail_->end));
    data = data.skip(part.size());
  }
}

void Outbox::add_block(PagePool& pool) {
  auto* const block = static_cast<std::byte*>(pool.take());
  std::byte* const begin = block + 64;  // copies are faster from the start of a cache line
  tail_ = tail_->next = new (block) Chunk{nullptr, begin, begin, block + PagePool::block_bytes};
}

std::size_t Outbox::gather(Pieces& pieces) const noexcept {
  std::size_t count = 0;
  for (const Chunk* chunk = head_; chunk != nullptr && count + 1 < pieces.size(); chunk = chunk->next) {
    if (chunk->end != chunk->begin)
      pieces[count++] = {chunk->begin, static_cast<std::size_t>(chunk->end - chunk->begin)};
  }
  return count;
}

void Outbox::consume(std::size_t count, PagePool& pool) noexcept {
  size_ -= count;
  while (head_ != nullptr) {
    const auto held = static_cast<std::size_t>(head_->end - head_->begin);
    if (count < held) {
      head_->begin += count;
      return;
    }
    count -= held;
    Chunk* const spent = std::exchange(head_, head_->next);
    if (spent != &own_) pool.give(spent);
  }
  rewind();
}

void Outbox::rewind() noexcept {
  own_.next = nullptr;
  own_.begin = own_.end = own_room_.data();
  head_ = tail_ = &own_;
}

}  // namespace loopyard::detail
