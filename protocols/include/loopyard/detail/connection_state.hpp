#pragma once

#include <cstddef>
#include <system_error>

#include <loopyard/coroutine.hpp>
#include <loopyard/detail/held_bytes.hpp>
#include <loopyard/handler.hpp>

namespace loopyard::detail {

/// What a `Connection` shares with its handler. Either may go first. [loop thread]
struct ConnectionState final : RefCounted {
  /// One direction's suspended coroutine. The timer outlasts a wait, so that the next one seldom needs another.
  struct Waiter {
    CallStack* stack = nullptr;
    bool is_taken = false;  // from suspending until it has resumed
    TimePoint deadline = never;
    TimePoint timer_deadline = never;
    Future<void> timer;

    void wake() noexcept {
      if (stack != nullptr) std::exchange(stack, nullptr)->resume();
    }
  };

  [[nodiscard]] std::size_t available() const noexcept { return lent.size() + held.size(); }
  void suspend(Waiter& waiter, CallStack& stack, Duration timeout);
  void arm(Waiter& waiter);
  void hold_reading(bool on);
  void drain_if_idle();

  Channel channel;
  EventLoop* loop = nullptr;
  Handler<ByteView>::Context* context = nullptr;  // null once the handler has let go
  ByteView lent;                                  // the transport's buffer, while the reader runs inside `on_read`
  HeldBytes held;
  std::size_t wanted = 0;            // by the reader that waits
  std::size_t written_unbroken = 0;  // since a coroutine last waited here
  Waiter reader;
  Waiter writer;
  std::error_code error;
  std::error_code input_end;
  bool holds_reading = false;
  bool is_output_shut = false;
  bool has_session = false;
  bool owes_draining = false;
};

}  // namespace loopyard::detail
