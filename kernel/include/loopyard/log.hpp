#pragma once

#include <cstdint>
#include <string_view>

namespace loopyard {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

/// Where an engine and its plugins report what no caller is waiting to hear. [any thread]
class Log {
 public:
  virtual ~Log() = default;

  [[nodiscard]] virtual bool is_enabled(LogLevel level) const noexcept = 0;

  /// Takes one line with no ending, and drops it unless `level` is enabled.
  virtual void write(LogLevel level, std::string_view line) noexcept = 0;
};

/// Writes warnings and errors to standard error. Not for plugins, which are lent their engine's log.
[[nodiscard]] Log& standard_log() noexcept;

[[nodiscard]] std::string_view to_string(LogLevel level) noexcept;

}  // namespace loopyard
