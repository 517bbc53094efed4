#pragma once

#include <chrono>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include <loopyard/error.hpp>
#include <loopyard/log.hpp>
#include <loopyard/time.hpp>

namespace loopyard::detail {

/// Holds a warning that peers can cause at will to once a minute.
class WarningPace {
 public:
  [[nodiscard]] bool allows(TimePoint now) noexcept {
    if (now < next_) return false;
    next_ = after(now, std::chrono::minutes(1));
    return true;
  }

 private:
  TimePoint next_{};
};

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
