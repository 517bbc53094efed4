#pragma once

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "ledger.hpp"
#include "sandbox.hpp"

// What belongs to the whole process. Only one that was started for the soak may use these.

// A sanitizer replaces the allocator, and defines this.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();  // NOLINT(*-identifier-naming)

namespace soak {

inline bool is_sanitized() { return __sanitizer_get_current_allocated_bytes != nullptr; }

struct Footprint {
  long descriptors = 0;
  long heap_kib = 0;      ///< In use, so a small leak shows.
  long resident_kib = 0;  ///< With no file behind it. It covers the pages that the engine maps for itself.
  long mappings = 0;

  /// Otherwise resident memory moves in steps of 2 MiB, as the system pleases.
  static void refuse_huge_pages() { ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); }

  [[nodiscard]] static Footprint measure() {
    ::malloc_trim(0);
    const struct mallinfo2 heap = ::mallinfo2();
    const std::size_t in_use = is_sanitized() ? __sanitizer_get_current_allocated_bytes() : heap.uordblks + heap.hblkhd;
    const std::string status = sandbox::read_file("/proc/self/status");
    return {std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")),
            static_cast<long>(in_use >> 10), std::stol(status.substr(status.find("RssAnon:") + sizeof "RssAnon:")),
            std::ranges::count(sandbox::read_file("/proc/self/maps"), '\n')};
  }
};

/// Keeps the process at its limit on descriptors for as long as it lives.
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
