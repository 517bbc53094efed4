#pragma once

#include <pthread.h>

#include <csignal>

namespace loopyard::cli {

/// Takes the signals that steer the command, on the thread that asks. Threads that start later inherit the block.
class Signals {
 public:
  Signals() {
    sigemptyset(&stops_);
    for (const int number : {SIGINT, SIGTERM}) sigaddset(&stops_, number);
    wanted_ = stops_;
    sigaddset(&wanted_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &wanted_, nullptr);
    // A shell starts background jobs with SIGINT ignored, and on BSD an ignored signal cannot be waited for.
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
    std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the output may leave first.
  }

  [[nodiscard]] int wait() const { return wait_for(wanted_); }

  /// Takes a SIGINT or a SIGTERM if one has come, and never waits.
  [[nodiscard]] bool take_stop() const {
    sigset_t pending;
    sigpending(&pending);
    return (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1) && wait_for(stops_) != 0;
  }

 private:
  static int wait_for(const sigset_t& any) {
    int number = 0;
    sigwait(&any, &number);
    return number;
  }

  sigset_t stops_{};
  sigset_t wanted_{};
};

}  // namespace loopyard::cli
