#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace loopyard::host {

using Names = std::vector<std::string>;

/// `text` in quotes, cut short and with control characters escaped, so that any input makes one readable line.
[[nodiscard]] std::string quote(std::string_view text);

/// As in `a, b and c`, or `none`.
[[nodiscard]] std::string listed(const Names& names, std::string_view last_joint = "and");

/// ` (did you mean "epoll"?)` if one of `known` is near `wrong`, else nothing.
[[nodiscard]] std::string did_you_mean(std::string_view wrong, const Names& known);

}  // namespace loopyard::host
