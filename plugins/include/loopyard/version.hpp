#pragma once

#include <string_view>

namespace loopyard {

/// The version of the library that is running, as in `0.1.0`.
[[nodiscard]] std::string_view version() noexcept;

}  // namespace loopyard
