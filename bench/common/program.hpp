#pragma once

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace bench {

/// Thrown when a contender lacks what a row needs. The runner leaves it out of that row and says why.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Passes on the result of a system call, or throws if it failed.
template <typename Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

/// The same for libraries that return a negated `errno`.
inline void check_status(int status, const char* call) {
  if (status < 0) throw std::system_error(-status, std::generic_category(), call);
}

template <typename Number>
Number parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) throw std::invalid_argument("not a number: " + std::string(text));
  return number;
}

/// The command line of every program here: two words, then `--name value` pairs.
class CommandLine {
 public:
  CommandLine(int argc, char** argv, const std::string& usage, std::initializer_list<std::string_view> known) {
    const std::vector<std::string> words(argv, argv + argc);
    bool valid = words.size() >= 3 && words.size() % 2 == 1;
    for (std::size_t i = 3; valid && i < words.size(); i += 2) {
      valid = std::ranges::find(known, words[i]) != known.end();
      options_[words[i]] = words[i + 1];
    }
    if (!valid) throw std::invalid_argument("expected " + usage);
    first_ = words[1];
    second_ = words[2];
  }

  [[nodiscard]] const std::string& first() const { return first_; }
  [[nodiscard]] const std::string& second() const { return second_; }

  [[nodiscard]] std::string option(const std::string& name, const std::string& fallback = {}) const {
    const auto found = options_.find(name);
    return found == options_.end() ? fallback : found->second;
  }

 private:
  std::string first_;
  std::string second_;
  std::map<std::string, std::string> options_;
};

/// Prints a line that the runner is waiting for.
inline void print_line(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

/// Runs `body` and returns the exit status: 0, 77 for `Unsupported`, or 1 for any other exception.
template <typename Body>
int exit_status_of(const Body& body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return dynamic_cast<const Unsupported*>(&error) != nullptr ? 77 : 1;
  }
}

}  // namespace bench
