#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include <loopyard/detail/prefetch.hpp>
#include <loopyard/site.hpp>

namespace loopyard::detail {

struct TaskOperations {
  void (*call)(void* self);
  void (*relocate)(void* from, void* to) noexcept;
  void (*destroy)(void* self) noexcept;                      // null if there is nothing to do
  void (*warm_up)(const void* self, WarmUp stage) noexcept;  // the same
};

/// One type of callable, posted from one place. A task points at its kind, and so knows its site at no cost in room.
///
/// Each type has one static kind, which the first site claims: a lambda has no other. The further sites of a type such
/// as `std::function` hang from it in a tree that only grows. [any thread]
class alignas(8) TaskKind : public TaskOperations {
 public:
  constexpr explicit TaskKind(const TaskOperations& operations) noexcept : TaskOperations(operations) {}

  [[nodiscard]] Site site() const noexcept { return Site(site_.load(std::memory_order_relaxed)); }

  [[nodiscard]] const TaskKind& at(Site wanted) {
    if (site().word() == wanted.word()) [[likely]] {
      return *this;
    }
    return find_or_add(wanted.word());
  }

 private:
  [[gnu::noinline]] const TaskKind& find_or_add(std::uint64_t wanted) {
    TaskKind* kind = this;
    for (std::uint64_t path = wanted * 0x9e3779b97f4a7c15;; path <<= 1) {
      std::uint64_t found = kind->site().word();
      if (found == 0 && kind->site_.compare_exchange_strong(found, wanted, std::memory_order_relaxed)) return *kind;
      if (found == wanted) return *kind;
      kind = &kind->branch(path >> 63 != 0);
    }
  }

  TaskKind& branch(bool right) {
    std::atomic<TaskKind*>& link = branches_[right ? 1 : 0];
    TaskKind* existing = link.load(std::memory_order_acquire);
    if (existing != nullptr) return *existing;
    auto made = std::make_unique<TaskKind>(static_cast<const TaskOperations&>(*this));
    return link.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
  }

  std::atomic<std::uint64_t> site_{0};
  std::array<std::atomic<TaskKind*>, 2> branches_{};
};

}  // namespace loopyard::detail
