#pragma once

#include <cstdio>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace loopyard::cli {

/// Writes a line at once, since a supervisor may be waiting for it on a pipe. A reader that has gone is no error.
inline void write_line(std::FILE* stream, const std::string& line) {
  std::fprintf(stream, "%s\n", line.c_str());
  std::fflush(stream);
}

template <class... Values>
void say(fmt::format_string<Values...> format, Values&&... values) {
  write_line(stdout, fmt::format(format, std::forward<Values>(values)...));
}

template <class... Values>
void complain(fmt::format_string<Values...> format, Values&&... values) {
  write_line(stderr, "loopyard: " + fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace loopyard::cli
