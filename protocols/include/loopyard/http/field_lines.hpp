#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

namespace loopyard::http::detail {

inline constexpr std::uint8_t in_name = 1;
inline constexpr std::uint8_t in_value = 2;

/// Where each byte may stand in a header field.
inline constexpr auto places_of_byte = [] {
  std::array<std::uint8_t, 256> table{};
  table['\t'] = table[' '] = in_value;
  for (std::size_t byte = '!'; byte < table.size(); ++byte) table[byte] = byte < 127 ? in_name | in_value : in_value;
  for (const char separator : std::string_view(R"("(),/:;<=>?@[\]{})")) {
    table[static_cast<unsigned char>(separator)] = in_value;
  }
  table[127] = 0;
  return table;
}();

[[nodiscard]] constexpr bool may_stand(std::uint8_t place, std::string_view text) noexcept {
  for (const char byte : text) place &= places_of_byte[static_cast<unsigned char>(byte)];
  return place != 0;
}

/// A response's header fields as they go on the wire. The first few take no allocation.
class FieldLines {
 public:
  static constexpr std::size_t room_bytes = 248;

  FieldLines() noexcept {}  // NOLINT(modernize-use-equals-default): a defaulted one would clear the room
  FieldLines(const FieldLines& other) : rest_(other.rest_) { copy_room(other); }
  FieldLines(FieldLines&& other) noexcept : rest_(std::move(other.rest_)) { copy_room(other); }
  FieldLines& operator=(FieldLines other) noexcept {
    rest_ = std::move(other.rest_);
    copy_room(other);
    return *this;
  }

  [[gnu::always_inline]] void add(std::string_view name, std::string_view value) {
    const std::size_t size = name.size() + value.size() + 4;
    const bool fits = rest_.empty() && size <= room_bytes - used_;
    char* line = fits ? room_.data() + std::exchange(used_, used_ + size) : extend_rest(size);
    line += name.copy(line, name.size());
    std::string_view(": ").copy(line, 2);
    line += 2 + value.copy(line + 2, value.size());
    std::string_view("\r\n").copy(line, 2);
  }

  [[nodiscard]] std::string_view first() const noexcept { return {room_.data(), used_}; }
  [[nodiscard]] std::string_view rest() const noexcept { return {rest_.data(), rest_.size()}; }

 private:
  char* extend_rest(std::size_t size);

  /// A response is moved at each step of its way, and a copy of fixed size is a few instructions.
  void copy_room(const FieldLines& other) noexcept {
    constexpr std::size_t usual_bytes = 64;
    used_ = other.used_;
    std::memcpy(room_.data(), other.room_.data(), usual_bytes);
    if (used_ > usual_bytes) std::memcpy(room_.data(), other.room_.data(), used_);
  }

  std::vector<char> rest_;
  std::size_t used_ = 0;
  std::array<char, room_bytes> room_;
};

}  // namespace loopyard::http::detail
