#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

namespace loopyard::http {

struct Header {
  std::string_view name;
  std::string_view value;
};

/// Compares ASCII text without regard to case, as HTTP compares names and tokens.
[[nodiscard]] constexpr bool same_token(std::string_view left, std::string_view right) noexcept {
  constexpr auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter; };
  return std::ranges::equal(left, right, {}, lower, lower);
}

/// A request's header fields, borrowed, in the order that they came. Names match in any case.
class Headers {
 public:
  Headers() noexcept = default;
  explicit Headers(std::span<const Header> fields) noexcept : fields_(fields) {}

  /// The first value with that name, or an empty one.
  [[nodiscard]] std::string_view operator[](std::string_view name) const noexcept;
  [[nodiscard]] std::size_t count(std::string_view name) const noexcept;

  /// Whether any field with that name has `token` in its comma-separated list.
  [[nodiscard]] bool has_token(std::string_view name, std::string_view token) const noexcept;

  [[nodiscard]] auto begin() const noexcept { return fields_.begin(); }
  [[nodiscard]] auto end() const noexcept { return fields_.end(); }
  [[nodiscard]] std::size_t size() const noexcept { return fields_.size(); }

 private:
  std::span<const Header> fields_;
};

}  // namespace loopyard::http
