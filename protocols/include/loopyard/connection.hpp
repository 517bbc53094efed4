#pragma once

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <system_error>

#include <loopyard/bootstrap.hpp>
#include <loopyard/coroutine.hpp>
#include <loopyard/detail/connection_state.hpp>

namespace loopyard {

/// What a read gives: bytes, or an error. The peer's FIN is `Errc::end_of_input`, and a deadline
/// `std::errc::timed_out`.
struct Received {
  /// They last until the coroutine's next `co_await`, which may be a write of them. `to_owned` keeps them longer.
  ByteView bytes;
  std::error_code error;

  explicit operator bool() const noexcept { return !error; }
};

/// A channel as a coroutine sees it. It goes last in the pipeline, and closes the channel when it is destroyed.
/// One coroutine may read while another writes. Moving the channel to another loop ends the view. [the channel's loop]
class Connection {
 public:
  class Read;
  class Write;
  using Session = std::function<Coroutine<>(Connection&)>;

  /// While this much is unread, and no read needs more, the channel stops reading.
  static constexpr std::size_t read_ahead_bytes = 64 << 10;

  /// The most that `read_exactly` takes. More gives `std::errc::message_size`.
  static constexpr std::size_t max_read_bytes = 16 << 20;

  /// Connects from the caller's loop, and throws if that fails. `layers` adds handlers that go first, such as TLS.
  static Coroutine<Connection> connect(std::string address, Delay timeout = std::chrono::seconds(30));
  static Coroutine<Connection> connect(std::string address, Delay timeout, PipelineInitializer layers);

  /// For a pipeline's initializer: spawns `session` once the channel is active, and closes the channel when it ends.
  /// What it throws is logged.
  static void serve(Pipeline& pipeline, Session session);

  /// Adds a handler to `channel`, which must be on the caller's loop. Throws `Error` if it is not.
  explicit Connection(const Channel& channel);

  Connection(Connection&&) noexcept = default;
  Connection& operator=(Connection other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Connection();

  /// `co_await` gives a `Received` with at least one byte, or with exactly `count`. A read that fails or times out
  /// takes none, so they are there for the next.
  [[nodiscard]] Read read(Delay timeout = forever) noexcept;
  [[nodiscard]] Read read_exactly(std::size_t count, Delay timeout = forever) noexcept;

  /// `co_await` queues all the bytes, waits while the channel is unwritable, and gives a `std::error_code`. After a
  /// timeout they are still queued.
  [[nodiscard]] Write write(ByteView bytes, Delay timeout = forever) noexcept;

  /// Sends what is queued, then FIN.
  void shutdown_output();

  [[nodiscard]] const Channel& channel() const noexcept { return state_->channel; }

 private:
  using State = detail::ConnectionState;
  class Link;
  class Wait;

  explicit Connection(detail::Ref<State> state) noexcept : state_(std::move(state)) {}

  detail::Ref<State> state_;
};

class Connection::Wait : public detail::OwnAwaiter {
 public:
  Wait(const Wait&) = default;  // g++ 12 copies an awaiter before it uses it
  Wait& operator=(const Wait&) = delete;

  template <detail::OwnPromise Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    state_->suspend(*waiter_, *coroutine.promise().stack, timeout_);
    has_waited_ = true;
    alive_ = detail::Ref(state_);  // another coroutine may own the `Connection`, and end first
  }

 protected:
  Wait(State& state, State::Waiter& waiter, Duration timeout) noexcept
      : state_(&state), waiter_(&waiter), timeout_(timeout) {}
  ~Wait() { leave(); }

  /// Throws `Error` off the channel's loop, or if another coroutine is waiting for the same thing.
  void require_turn() const;

  void leave() noexcept {
    if (!std::exchange(has_waited_, false)) return;
    waiter_->stack = nullptr;
    waiter_->is_taken = false;
  }

  State* state_;

 private:
  State::Waiter* waiter_;
  Duration timeout_;
  detail::Ref<State> alive_;
  bool has_waited_ = false;
};

class Connection::Read : public Wait {
 public:
  Read(State& state, std::size_t least, std::size_t most, Duration timeout) noexcept
      : Wait(state, state.reader, timeout), least_(least), most_(most) {}

  [[nodiscard]] bool await_ready();
  Received await_resume() noexcept;

 private:
  std::size_t least_;
  std::size_t most_;
};

class Connection::Write : public Wait {
 public:
  Write(State& state, ByteView bytes, Duration timeout) noexcept : Wait(state, state.writer, timeout), bytes_(bytes) {}

  [[nodiscard]] bool await_ready();
  std::error_code await_resume();

 private:
  ByteView bytes_;
};

inline Connection::Read Connection::read(Delay timeout) noexcept { return {*state_, 1, SIZE_MAX, timeout}; }

inline Connection::Read Connection::read_exactly(std::size_t count, Delay timeout) noexcept {
  return {*state_, count, count, timeout};
}

inline Connection::Write Connection::write(ByteView bytes, Delay timeout) noexcept { return {*state_, bytes, timeout}; }

}  // namespace loopyard
