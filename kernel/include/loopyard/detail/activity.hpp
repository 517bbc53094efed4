#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

#include <loopyard/site.hpp>

namespace loopyard::detail {

class ChannelPort;
class HandlerNode;

/// What a thread is running. It only ever writes this, and the watchdog looks when the thread is stuck.
struct Activity {
  std::atomic<std::uint64_t> code{0};  // a `Site`, or with line zero, a handler's virtual table
  std::atomic<const ChannelPort*> channel{nullptr};
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Activity activity;

/// Names the code that runs for as long as this lives.
class Running {
 public:
  explicit Running(Site site) noexcept { activity.code.store(site.word(), std::memory_order_relaxed); }
  explicit Running(const HandlerNode& handler) noexcept : Running(Site(class_of(handler))) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { activity.code.store(outer_, std::memory_order_relaxed); }

 private:
  /// Its virtual table, which the call that follows loads anyway, and which outlives it.
  [[nodiscard]] static std::uintptr_t class_of(const HandlerNode& handler) noexcept {
    const void* table = nullptr;
    std::memcpy(static_cast<void*>(&table), static_cast<const void*>(&handler), sizeof table);
    return reinterpret_cast<std::uintptr_t>(table);
  }

  const std::uint64_t outer_ = activity.code.load(std::memory_order_relaxed);
};

/// Names the channel that is served for as long as this lives. The channel must live longer.
class Serving {
 public:
  explicit Serving(const ChannelPort& channel) noexcept { activity.channel.store(&channel, std::memory_order_release); }
  Serving(const Serving&) = delete;
  Serving& operator=(const Serving&) = delete;
  ~Serving() { activity.channel.store(outer_, std::memory_order_release); }

 private:
  const ChannelPort* const outer_ = activity.channel.load(std::memory_order_relaxed);
};

}  // namespace loopyard::detail
