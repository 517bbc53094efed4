#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

namespace loopyard::detail {

/// One `T` for each slot. It grows by pages: entries never move, and growing leaves no old copy behind.
template <class T>
class SlotTable {
 public:
  /// Makes sure that `slot` has an entry. False if there is no memory for it.
  [[nodiscard]] bool reserve(std::uint32_t slot) noexcept {
    const std::size_t page = slot / page_size;
    try {
      if (page >= pages_.size()) pages_.resize(page + 1);
      if (!pages_[page]) pages_[page] = std::make_unique<Page>();
    } catch (const std::bad_alloc&) {
      return false;
    }
    return true;
  }

  [[nodiscard]] T& operator[](std::uint32_t slot) noexcept { return (*pages_[slot / page_size])[slot % page_size]; }

  /// Calls `visit(slot, entry)` for every entry that there is.
  template <class Visit>
  void for_each(Visit visit) noexcept {
    for (std::uint32_t slot = 0; slot < pages_.size() * page_size; ++slot) {
      if (pages_[slot / page_size]) visit(slot, (*this)[slot]);
    }
  }

 private:
  static constexpr std::size_t page_size = 512;
  using Page = std::array<T, page_size>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace loopyard::detail
