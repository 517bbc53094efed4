#include <array>
#include <cstdio>

#include <loopyard/log.hpp>

namespace loopyard {
namespace {

class StandardLog final : public Log {
 public:
  [[nodiscard]] bool is_enabled(LogLevel level) const noexcept override { return level >= LogLevel::warning; }

  void write(LogLevel level, std::string_view line) noexcept override {
    if (!is_enabled(level)) return;
    const std::string_view name = to_string(level);
    std::fprintf(stderr, "loopyard %.*s: %.*s\n", static_cast<int>(name.size()), name.data(),
                 static_cast<int>(line.size()), line.data());
  }
};

}  // namespace

Log& standard_log() noexcept {
  // Never destroyed: a static engine logs while the program exits.
  static auto* const log = new StandardLog;
  return *log;
}

std::string_view to_string(LogLevel level) noexcept {
  static constexpr std::array<std::string_view, 5> names{"debug", "info", "warning", "error", "off"};
  return names[static_cast<std::size_t>(level)];
}

}  // namespace loopyard
