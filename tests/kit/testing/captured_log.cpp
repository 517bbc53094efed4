#include <algorithm>
#include <iterator>

#include <loopyard/testing/captured_log.hpp>

namespace loopyard::testing {

LogSink CapturedLog::sink() {
  return [this](LogLevel level, std::string_view line) {
    const std::scoped_lock lock(mutex_);
    lines_.push_back({level, std::string(line)});
  };
}

std::vector<CapturedLog::Line> CapturedLog::lines(LogLevel at_least) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Line> chosen;
  std::ranges::copy_if(lines_, std::back_inserter(chosen), [&](const Line& line) { return line.level >= at_least; });
  return chosen;
}

std::size_t CapturedLog::count(std::string_view part) const {
  const std::scoped_lock lock(mutex_);
  return static_cast<std::size_t>(
      std::ranges::count_if(lines_, [&](const Line& line) { return line.text.find(part) != std::string::npos; }));
}

std::string CapturedLog::text(LogLevel at_least) const {
  std::string all;
  for (const Line& line : lines(at_least)) all.append(to_string(line.level)).append(": ").append(line.text) += '\n';
  return all;
}

void CapturedLog::clear() {
  const std::scoped_lock lock(mutex_);
  lines_.clear();
}

}  // namespace loopyard::testing
