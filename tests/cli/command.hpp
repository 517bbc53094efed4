#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sandbox {

/// The command as a child process, with its two outputs joined. It starts as a background job of a stingy shell
/// would: with SIGINT ignored, and a low soft limit on descriptors.
class Command {
 public:
  static constexpr rlim_t soft_descriptor_limit = 64;

  explicit Command(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), LOOPYARD_COMMAND);
    std::vector<char*> argv(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

    std::array<int, 2> ends{};
    if (::pipe(ends.data()) != 0) throw std::runtime_error("no pipe");
    for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
    process_ = ::fork();
    if (process_ < 0) throw std::runtime_error("no process");
    if (process_ == 0) {
      rlimit limit{};
      ::getrlimit(RLIMIT_NOFILE, &limit);
      limit.rlim_cur = soft_descriptor_limit;
      ::setrlimit(RLIMIT_NOFILE, &limit);
      std::signal(SIGINT, SIG_IGN);
      ::dup2(ends[1], STDOUT_FILENO);
      ::dup2(ends[1], STDERR_FILENO);
      ::execv(argv[0], argv.data());
      ::_exit(127);
    }
    ::close(ends[1]);
    pipe_ = ends[0];
  }
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  ~Command() {
    ::close(pipe_);
    if (process_ == 0) return;
    signal(SIGKILL);
    ::waitpid(process_, nullptr, 0);
  }

  void signal(int number) const {
    if (process_ > 0) ::kill(process_, number);
  }
  [[nodiscard]] std::string process() const { return std::to_string(process_); }
  [[nodiscard]] const std::string& output() const { return output_; }

  /// Waits for the next line that has `part`, and gives what follows it on that line.
  std::string await(std::string_view part) {
    std::size_t start = 0;
    while ((start = output_.find(part, seen_)) == std::string::npos || output_.find('\n', start) == std::string::npos) {
      if (!read_more()) throw std::runtime_error("it ended before \"" + std::string(part) + "\":\n" + output_);
    }
    seen_ = output_.find('\n', start);
    return output_.substr(start + part.size(), seen_ - start - part.size());
  }

  /// Waits for the end. A signal's number comes back negative.
  int status() {
    while (read_more()) {
    }
    int status = 0;
    ::waitpid(std::exchange(process_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

 private:
  bool read_more() {
    pollfd readable{pipe_, POLLIN, 0};
    if (::poll(&readable, 1, 40'000) != 1) throw std::runtime_error("it went silent after:\n" + output_);
    std::array<char, 4096> bytes{};
    const ssize_t got = ::read(pipe_, bytes.data(), bytes.size());
    if (got > 0) output_.append(bytes.data(), static_cast<std::size_t>(got));
    return got > 0;
  }

  pid_t process_ = 0;
  int pipe_ = -1;
  std::string output_;
  std::size_t seen_ = 0;
};

}  // namespace sandbox
