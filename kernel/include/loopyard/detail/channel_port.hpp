#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <loopyard/event_loop.hpp>
#include <loopyard/pipeline.hpp>

namespace loopyard::detail {

/// Lays code out so that the usual way takes no jump. A message's cost is mostly jumps.
[[nodiscard, gnu::always_inline]] constexpr bool usually(bool condition) noexcept {
  return __builtin_expect(static_cast<long>(condition), 1) != 0;  // g++ 12 loses the hint after `condition ? 1 : 0`
}

/// As much of a channel as inline code needs, so that a small write is a few comparisons and a copy.
class ChannelPort : public RefCounted, public Pipeline {
 public:
  /// Whether the caller is on the channel's loop. [any thread]
  [[nodiscard, gnu::always_inline]] bool is_here() const noexcept {
    return usually(loop_.load(std::memory_order_acquire) == reinterpret_cast<std::uintptr_t>(current_loop));
  }

  /// Whether an operation begun here and now would overtake none. [any thread]
  [[nodiscard]] bool may_act() const noexcept { return is_here() && !has_posted(); }
  [[nodiscard, gnu::always_inline]] bool has_posted() const noexcept {
    return !usually(posted_.load(std::memory_order_relaxed) == 0);
  }

  /// Whether handlers may be given more input. [loop thread]
  [[nodiscard]] bool is_reading() const noexcept { return usually(pauses_ == 0); }

  /// Queues bytes for the socket. [loop thread]
  void append(ByteView data) noexcept {
    const std::size_t size = data.size();
    if (!usually(size < static_cast<std::size_t>(limit_ - cursor_))) return append_slowly(data);
    std::byte* const at = cursor_;
    cursor_ = at + size;
    copy(at, data.data(), size);
  }

  /// Queues both if there is room for them already. [loop thread]
  [[gnu::always_inline]] bool try_append(ByteView header, ByteView body) noexcept {
    std::byte* const at = cursor_;
    if (!usually(header.size() + body.size() < static_cast<std::size_t>(limit_ - at))) return false;
    cursor_ = at + header.size() + body.size();
    copy(at, header.data(), header.size());
    copy(at + header.size(), body.data(), body.size());
    return true;
  }

  /// Runs `operation` on the channel's loop, wherever that is by then, after those posted before it.
  /// A write passes its size in `bytes`, and is dropped if it breaks the channel's cap. [any thread]
  template <class Operation>
  void post(Operation operation, std::size_t bytes = 0) {
    const std::uint64_t weight = bytes + operation_overhead;
    enqueue(weight, bytes != 0, [port = Ref(this), weight, operation = std::move(operation)]() mutable {
      port->posted_.fetch_sub(weight, std::memory_order_relaxed);
      operation();
      port->finish_operation();
    });
  }

  /// Runs `operation` now if that keeps order, else posts it. [any thread]
  template <class Operation>
  void act(Operation operation) {
    if (may_act()) {
      operation();
    } else {
      post(std::move(operation));
    }
  }

  // The ways round the pipeline that handlers cannot take for themselves. `from` is null for a call on the channel.
  // [loop thread]
  void route_read(HandlerNode* from, const MessageType& type, Parcel message) noexcept;
  void route_write(HandlerNode* from, const MessageType& type, Parcel message, const Promise<void>* written) noexcept;
  void route_event(HandlerNode* from, Event event, const void* payload) noexcept;

  /// Whether a write on the channel goes to a handler that takes exactly `type`. [loop thread]
  [[nodiscard]] bool tail_takes(const MessageType& type) noexcept;

 protected:
  static constexpr std::uintptr_t away = 1;  // in `loop_`: the channel is not running on that loop
  static constexpr std::uint64_t parking = std::uint64_t{1} << 63;  // in `posted_`: operations wait in the channel
  static constexpr std::size_t operation_overhead = 64;

  std::uint8_t pauses_ = 0;  // one bit for each reason not to read
  std::atomic<std::uintptr_t> loop_{away};
  std::atomic<std::uint64_t> posted_{parking};  // the weight of the operations on their way
  std::byte* cursor_ = nullptr;                 // the room that `append` may use without telling anyone
  std::byte* limit_ = nullptr;

 private:
  /// Most messages are small, and a call to `memcpy` would cost more than the copy.
  [[gnu::always_inline]] static void copy(std::byte* to, const std::byte* from, std::size_t size) noexcept {
    // Hides a small source from GCC, which would warn of the branches for sizes that it cannot have.
    if (__builtin_constant_p(size) == 0) asm("" : "+r"(from));
    if (size > 64 || (__builtin_constant_p(size) != 0 && size != 0)) return void(std::memcpy(to, from, size));
    if (size > 32) return copy_ends<32>(to, from, size);
    if (size >= 16) return copy_ends<16>(to, from, size);
    if (size >= 8) return copy_ends<8>(to, from, size);
    if (size >= 4) return copy_ends<4>(to, from, size);
    if (size >= 2) return copy_ends<2>(to, from, size);
    if (size == 1) *to = *from;
  }

  template <std::size_t Width>
  static void copy_ends(std::byte* to, const std::byte* from, std::size_t size) noexcept {
    std::memcpy(to, from, Width);
    std::memcpy(to + size - Width, from + size - Width, Width);
  }

  void append_slowly(ByteView data) noexcept;
  void enqueue(std::uint64_t weight, bool is_write, Task operation) noexcept;
  void finish_operation() noexcept;
};

}  // namespace loopyard::detail
