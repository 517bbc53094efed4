#include "footprint.hpp"

#include <malloc.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <new>

#include <fmt/format.h>

#include "heap.hpp"
#include "sandbox.hpp"

namespace soak {
namespace {

constinit std::atomic<long> live_objects{0};

long heap_kib() { return static_cast<long>(common::heap_in_use() >> 10); }

/// With no file behind it. It covers the pages that the engine maps for itself.
long resident_kib() {
  ::malloc_trim(0);
  const std::string status = sandbox::read_file("/proc/self/status");
  return std::stol(status.substr(status.find("RssAnon:") + sizeof "RssAnon:"));
}

}  // namespace

void Footprint::prepare_environment() {
  // The C library counts its threads' caches as in use, and trims only its first arena fully. Huge pages would move
  // resident memory in steps of 2 MiB. It would also swing with how much of each buffer happens to have been touched,
  // so `perturb` fills them all.
  ::setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:glibc.malloc.perturb=165", 1);
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

Footprint Footprint::measure() {
  Footprint now;
  const long descriptors = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  now.figures_.push_back({"Descriptors", descriptors, 0});
  now.figures_.push_back({"Heap, KiB", heap_kib(), 1024});  // TLS keeps two buffers a thread, whose sizes vary
  if (common::is_sanitized()) return now;  // it keeps what was freed, and looks for leaks itself at the end
  now.figures_.push_back({"Objects", live_objects, 50});
  now.figures_.push_back({"Resident, KiB", resident_kib(), 3072});
  now.figures_.push_back({"Mappings", std::ranges::count(sandbox::read_file("/proc/self/maps"), '\n'), 40});
  return now;
}

std::vector<std::string> Footprint::growth_since(const Footprint& baseline) const {
  std::vector<std::string> growth;
  for (std::size_t index = 0; index < figures_.size(); ++index) {
    const auto& [name, value, allowance] = figures_[index];
    const long before = baseline.figures_[index].value;
    if (value > before + allowance) growth.push_back(fmt::format("{}: grew from {} to {}", name, before, value));
  }
  return growth;
}

std::string Footprint::headings() const {
  std::string line;
  for (const Figure& figure : figures_) line += fmt::format("{:>15}", figure.name);
  return line;
}

std::string Footprint::row() const {
  std::string line;
  for (const Figure& figure : figures_) line += fmt::format("{:>15}", figure.value);
  return line;
}

}  // namespace soak

// Counting objects shows a leak of a few bytes a connection, which the sizes of buffers would drown.
#ifndef LOOPYARD_IS_SANITIZED
void* operator new(std::size_t size) {
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  soak::live_objects.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void operator delete(void* memory) noexcept {
  if (memory != nullptr) soak::live_objects.fetch_sub(1, std::memory_order_relaxed);
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { ::operator delete(memory); }
#endif
