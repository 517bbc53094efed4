#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace loopyard {

class Bytes;

/// Strings, vectors, arrays and spans of any one-byte type. C arrays are left out: a literal ends in a NUL.
template <class T>
concept ByteRange =
    !std::is_array_v<T> && std::ranges::contiguous_range<const T> && sizeof(std::ranges::range_value_t<const T>) == 1;

/// Borrowed bytes. One that a handler is given lasts for that call; `to_owned` keeps them longer.
class ByteView {
 public:
  constexpr ByteView() noexcept = default;
  ByteView(const void* data, std::size_t size) noexcept : data_(static_cast<const std::byte*>(data)), size_(size) {}
  ByteView(const char* text) noexcept : ByteView(text, std::strlen(text)) {}
  template <class Range>
    requires(!std::is_same_v<Range, ByteView> && ByteRange<Range>)
  ByteView(const Range& range) noexcept : ByteView(std::ranges::data(range), std::ranges::size(range)) {}

  [[nodiscard]] constexpr const std::byte* data() const noexcept { return data_; }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] constexpr bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] constexpr const std::byte* begin() const noexcept { return data_; }
  [[nodiscard]] constexpr const std::byte* end() const noexcept { return data_ + size_; }
  [[nodiscard]] constexpr std::byte operator[](std::size_t index) const noexcept { return data_[index]; }

  /// The first `count` bytes, or all of them if there are fewer.
  [[nodiscard]] ByteView first(std::size_t count) const noexcept { return {data_, std::min(count, size_)}; }

  /// What follows the first `count` bytes, which may be nothing.
  [[nodiscard]] ByteView skip(std::size_t count) const noexcept {
    count = std::min(count, size_);
    return {data_ + count, size_ - count};
  }

  [[nodiscard]] std::string_view text() const noexcept { return {reinterpret_cast<const char*>(data_), size_}; }
  [[nodiscard]] Bytes to_owned() const;

  friend bool operator==(ByteView left, ByteView right) noexcept { return left.text() == right.text(); }

 private:
  const std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Owned bytes that never change. Copies share them, and may cross threads.
class Bytes {
 public:
  Bytes() noexcept = default;

  /// Copies `source`.
  template <class Allocator = std::allocator<std::byte>>
  explicit Bytes(ByteView source, const Allocator& allocator = {}) : size_(source.size()) {
    if (source.empty()) return;
    auto copy = std::allocate_shared_for_overwrite<std::byte[]>(allocator, size_);
    std::memcpy(copy.get(), source.data(), size_);
    data_ = std::move(copy);
  }

  Bytes(const Bytes&) = default;
  Bytes& operator=(const Bytes&) = default;
  Bytes(Bytes&& other) noexcept : data_(std::move(other.data_)), size_(std::exchange(other.size_, 0)) {}
  Bytes& operator=(Bytes&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  [[nodiscard]] const std::byte* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] const std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] const std::byte* end() const noexcept { return data() + size_; }
  [[nodiscard]] ByteView view() const noexcept { return {data(), size_}; }
  [[nodiscard]] std::string_view text() const noexcept { return view().text(); }

  friend bool operator==(const Bytes& left, const Bytes& right) noexcept { return left.view() == right.view(); }

 private:
  std::shared_ptr<const std::byte[]> data_;
  std::size_t size_ = 0;
};

inline Bytes ByteView::to_owned() const { return Bytes(*this); }

}  // namespace loopyard
