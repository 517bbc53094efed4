#pragma once

#include <cstdio>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include <loopyard/engine.hpp>

namespace loopyard::host {

/// An engine's log: its program's sink, or standard error.
class SinkLog final : public Log {
 public:
  SinkLog(LogSink sink, LogLevel level) : sink_(std::move(sink)), level_(level) {}

  [[nodiscard]] bool is_enabled(LogLevel level) const noexcept override {
    return level >= level_ && level != LogLevel::off;
  }

  void write(LogLevel level, std::string_view line) noexcept override {
    if (!is_enabled(level)) return;
    const std::lock_guard lock(mutex_);
    try {
      if (sink_) return sink_(level, line);
      fmt::print(stderr, "loopyard {}: {}\n", to_string(level), line);
    } catch (...) {
      standard_log().write(level, line);
    }
  }

  /// Handles can keep this log alive after their engine, and so after whatever the sink refers to.
  void drop_sink() noexcept {
    const std::lock_guard lock(mutex_);
    sink_ = nullptr;
  }

 private:
  std::recursive_mutex mutex_;
  LogSink sink_;
  LogLevel level_;
};

}  // namespace loopyard::host
