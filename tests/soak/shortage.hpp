#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "ledger.hpp"

namespace soak {

/// Keeps the process at its limit on descriptors for as long as it lives. Only for a process of the soak's own.
class Shortage {
 public:
  explicit Shortage(Ledger& ledger) : ledger_(ledger) { ++ledger_.shortage_edges; }
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage() {
    for (const int descriptor : hoard_) ::close(descriptor);
    ++ledger_.shortage_edges;
  }

  /// So that reaching it is quick.
  static void lower_the_limit() {
    const rlimit limit{512, 512};
    if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) throw std::system_error(errno, std::generic_category(), "setrlimit");
  }

  /// Takes every free descriptor but `spared`. With one, a peer connects and its server cannot accept.
  void take_all_but(std::size_t spared) {
    for (int copy = 0; (copy = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0;) hoard_.push_back(copy);
    for (; spared > 0 && !hoard_.empty(); --spared, hoard_.pop_back()) ::close(hoard_.back());
  }

 private:
  Ledger& ledger_;
  std::vector<int> hoard_;
};

}  // namespace soak
