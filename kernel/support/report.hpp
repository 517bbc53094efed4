#pragma once

#include <chrono>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include <loopyard/error.hpp>
#include <loopyard/log.hpp>

namespace loopyard::detail {

/// For those that peers can cause at will.
inline constexpr std::chrono::minutes between_warnings(1);

template <class... Arguments>
void report(Log& log, LogLevel level, fmt::format_string<Arguments...> format, Arguments&&... arguments) noexcept {
  if (log.is_enabled(level)) log.write(level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Runs a user's callback. What it throws is logged, and goes no further.
template <class Callback>
void run_guarded(Log& log, const char* what, Callback&& callback) noexcept {
  try {
    callback();
  } catch (...) {
    report(log, LogLevel::warning, "{} threw: {}", what, Failure::current().message());
  }
}

template <class... Arguments>
[[noreturn]] void throw_bad_argument(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::invalid_argument(fmt::format(format, std::forward<Arguments>(arguments)...));
}

[[nodiscard]] inline std::error_code errno_code(int error) noexcept { return {error, std::generic_category()}; }

}  // namespace loopyard::detail
