#include "loop/spare_room.hpp"

#include <algorithm>

#include <loopyard/detail/buffer.hpp>

#include "loop/loop.hpp"

namespace loopyard::detail {

SpareRoom::Room SpareRoom::take(std::size_t bytes) noexcept {
  auto best = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    // Of equals the latest, which is likeliest to be in the cache.
    if (spare->capacity() >= bytes && (best == spares_.end() || spare->capacity() <= best->capacity())) best = spare;
  }
  return best != spares_.end() ? remove(best) : Room();
}

void SpareRoom::give(Room room, std::size_t allowance) noexcept {
  allowance = std::min(allowance, most_bytes);
  if (room.capacity() > allowance) return;
  while (spares_.size() == most_spares || bytes_ + room.capacity() > allowance) remove(spares_.begin());
  room.clear();
  bytes_ += room.capacity();
  spares_.push_back(std::move(room));
}

void SpareRoom::trim_some() noexcept {
  constexpr std::size_t enough_at_once = 8 << 20;
  for (std::size_t freed = 0; has_surplus() && freed < enough_at_once;) freed += remove(spares_.begin()).capacity();
}

SpareRoom::Room SpareRoom::remove(std::vector<Room>::iterator spare) noexcept {
  Room room = std::move(*spare);
  spares_.erase(spare);
  bytes_ -= room.capacity();
  return room;
}

void Buffer::take_spare(std::size_t needed) {
  if (current_loop == nullptr) return;
  Loop& loop = Loop::of(*current_loop);
  SpareRoom::Room room = loop.spare_room().take(needed);
  if (room.capacity() == 0) return;
  room.assign(bytes_.begin(), bytes_.end());
  bytes_.swap(room);
  if (room.capacity() >= least_spare_bytes) loop.spare_room().give(std::move(room), loop.backlog().spare_allowance());
}

void Buffer::give_back() noexcept {
  if (current_loop == nullptr) return;
  Loop& loop = Loop::of(*current_loop);
  loop.spare_room().give(std::move(bytes_), loop.backlog().spare_allowance());
}

}  // namespace loopyard::detail
