#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <loopyard/engine.hpp>

namespace loopyard::testing {

/// Keeps what an engine logs. [any thread]
class CapturedLog {
 public:
  struct Line {
    LogLevel level;
    std::string text;
  };

  /// For `EngineOptions::log_sink`. This log must outlive that engine.
  [[nodiscard]] LogSink sink();

  [[nodiscard]] std::vector<Line> lines(LogLevel at_least = LogLevel::debug) const;

  /// How many lines have `part` in them.
  [[nodiscard]] std::size_t count(std::string_view part) const;
  [[nodiscard]] bool contains(std::string_view part) const { return count(part) != 0; }

  /// The lines as they would be printed.
  [[nodiscard]] std::string text(LogLevel at_least = LogLevel::debug) const;
  void clear();

 private:
  mutable std::mutex mutex_;
  std::vector<Line> lines_;
};

}  // namespace loopyard::testing
