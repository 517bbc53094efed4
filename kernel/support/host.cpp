#include "support/host.hpp"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include <loopyard/group_options.hpp>

#include "support/report.hpp"

namespace loopyard {
namespace {

constexpr const char* threads_variable = "LOOPYARD_EVENT_LOOP_THREADS";
constexpr const char* own_cgroups = "/proc/self/cgroup";
constexpr const char* cgroup_mounts = "/sys/fs/cgroup";

/// The processors' worth of time that one cgroup allows. Version 2 has both figures in one file, version 1 in two.
double quota_of(const std::filesystem::path& cgroup) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

double memory_of(const std::filesystem::path& cgroup) {
  double bytes = 0;
  if (!(std::ifstream(cgroup / "memory.max") >> bytes)) std::ifstream(cgroup / "memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? bytes : HUGE_VAL;
}

double tightest_limit(const std::filesystem::path& membership_file, const std::filesystem::path& mounts,
                      double (*limit_of)(const std::filesystem::path& cgroup)) {
  double tightest = HUGE_VAL;
  std::ifstream memberships(membership_file);
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    std::filesystem::path cgroup = mounts / controllers;
    tightest = std::min(tightest, limit_of(cgroup));
    for (const auto& part : std::filesystem::path(path).relative_path()) {
      tightest = std::min(tightest, limit_of(cgroup /= part));
    }
  }
  return tightest;
}

#ifdef __linux__

int available_processors() {
  cpu_set_t allowed;
  const bool known = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const double count = known ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(std::min(count, std::ceil(detail::cgroup_quota(own_cgroups, cgroup_mounts))));
}

#else

int available_processors() { return static_cast<int>(std::thread::hardware_concurrency()); }

#endif

}  // namespace

double detail::cgroup_quota(const std::filesystem::path& membership_file, const std::filesystem::path& mounts) {
  return tightest_limit(membership_file, mounts, quota_of);
}

double detail::cgroup_memory(const std::filesystem::path& membership_file, const std::filesystem::path& mounts) {
  return tightest_limit(membership_file, mounts, memory_of);
}

std::size_t detail::available_memory() {
  const double machine = static_cast<double>(::sysconf(_SC_PHYS_PAGES)) * static_cast<double>(::sysconf(_SC_PAGESIZE));
  const double addressable = static_cast<double>(PTRDIFF_MAX);
  return static_cast<std::size_t>(std::min({machine, addressable, cgroup_memory(own_cgroups, cgroup_mounts)}));
}

int default_thread_count() {
  const char* const setting = std::getenv(threads_variable);
  if (setting == nullptr || *setting == '\0') return std::max(2 * available_processors(), 1);
  const std::string_view text = setting;
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw Error(fmt::format("{} is \"{}\", but must be a whole number", threads_variable, text));
  }
  return std::max(count, 1);
}

void detail::pin_this_thread(int cpu) {
#ifdef __linux__
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(static_cast<std::size_t>(cpu), &only);
  const int error = ::pthread_setaffinity_np(::pthread_self(), sizeof only, &only);
#else
  const int error = ENOTSUP;
#endif
  if (error != 0) {
    throw Error(
        fmt::format("cannot pin a loop to processor {}: {}. List in \"cpus\" only those that this process may use", cpu,
                    errno_code(error).message()),
        errno_code(error));
  }
}

void detail::name_this_thread(const std::string& name) noexcept {
  constexpr std::size_t longest = 15;
  const char* const shown = name.c_str() + (name.size() - std::min(name.size(), longest));
#ifdef __APPLE__
  ::pthread_setname_np(shown);
#else
  ::pthread_setname_np(::pthread_self(), shown);
#endif
}

}  // namespace loopyard
