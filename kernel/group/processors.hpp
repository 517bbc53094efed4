#pragma once

#include <string>

namespace loopyard::detail {

/// Throws `Error`.
void pin_this_thread(int cpu);

/// As debuggers and `top` show it. A long name keeps its end, which has the loop's number.
void name_this_thread(const std::string& name) noexcept;

}  // namespace loopyard::detail
