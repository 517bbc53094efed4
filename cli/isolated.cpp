#include "isolated.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <system_error>
#include <thread>

#include <fmt/format.h>

namespace loopyard::cli {
namespace {

using contract::Outcome;

/// What the child leaves in memory that it shares with its parent.
struct Report {
  bool is_complete;
  Outcome outcome;
  Reason reason;
};

[[noreturn]] void run_as_child(const std::function<contract::Verdict()>& work, std::chrono::seconds deadline,
                               Report& report) {
  ::setpgid(0, 0);
  ::alarm(static_cast<unsigned>(deadline.count()) + 5);  // In case the parent is interrupted first.
  contract::Verdict verdict;
  try {
    verdict = work();
  } catch (const std::exception& error) {
    verdict = {Outcome::failed, error.what()};
  }
  report.outcome = verdict.outcome;
  report.reason.set(verdict.reason);
  report.is_complete = true;
  ::_exit(0);
}

/// Leaves the child unreaped, so that its number still names its process group and no other.
bool ends_within(pid_t child, std::chrono::seconds deadline) {
  const auto limit = std::chrono::steady_clock::now() + deadline;
  while (std::chrono::steady_clock::now() < limit) {
    siginfo_t ended{};
    ::waitid(P_PID, static_cast<id_t>(child), &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid == child) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

}  // namespace

IsolatedResult run_isolated(const std::function<contract::Verdict()>& work, std::chrono::seconds deadline) {
  void* const shared = ::mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot share memory with a check");
  const auto unmap = [](Report* report) { ::munmap(report, sizeof(Report)); };
  const std::unique_ptr<Report, decltype(unmap)> report(new (shared) Report{}, unmap);

  std::signal(SIGCHLD, SIG_DFL);  // If it came to us ignored, there would be no child to wait for.
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process for a check");
  if (child == 0) run_as_child(work, deadline, *report);
  ::setpgid(child, child);

  const bool hung = !ends_within(child, deadline);
  ::kill(-child, SIGKILL);  // Some checks fork in their turn.
  int status = 0;
  ::waitpid(child, &status, 0);

  if (hung) return {{Outcome::failed, fmt::format("it hung: no result within {} s", deadline.count())}, true};
  if (WIFSIGNALED(status)) return {{Outcome::failed, fmt::format("it crashed: {}", ::strsignal(WTERMSIG(status)))}};
  if (!report->is_complete) {
    return {{Outcome::failed, fmt::format("it ended the process with status {}", WEXITSTATUS(status))}};
  }
  return {{report->outcome, std::string(report->reason.view())}};
}

}  // namespace loopyard::cli
