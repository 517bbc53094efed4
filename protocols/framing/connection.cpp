#include <algorithm>
#include <exception>
#include <memory>
#include <optional>

#include <loopyard/connection.hpp>

namespace loopyard {

void detail::ConnectionState::suspend(Waiter& waiter, CallStack& stack, Duration timeout) {
  waiter.deadline = timeout == forever ? never : after(loop->now(), timeout);
  if (waiter.deadline < waiter.timer_deadline) arm(waiter);
  waiter.stack = &stack;
  waiter.is_taken = true;
  written_unbroken = 0;
  if (owes_draining) drain_if_idle();
}

/// A session is between requests when it waits for the first byte of the next.
void detail::ConnectionState::drain_if_idle() {
  if (context == nullptr || reader.stack == nullptr || available() != 0 || writer.is_taken) return;
  owes_draining = false;
  context->fire_draining();
}

void detail::ConnectionState::arm(Waiter& waiter) {
  if (waiter.timer.is_valid()) waiter.timer.cancel();
  waiter.timer_deadline = waiter.deadline;
  waiter.timer = loop->schedule(
      [self = Ref(this), &waiter] {
        waiter.timer = {};
        waiter.timer_deadline = never;
        if (waiter.stack == nullptr || waiter.deadline == never) return;
        waiter.deadline <= self->loop->now() ? waiter.wake() : self->arm(waiter);
      },
      waiter.deadline - loop->now());
}

void detail::ConnectionState::hold_reading(bool on) {
  if (context != nullptr && std::exchange(holds_reading, on) != on) context->hold_reading(on);
}

/// The pipeline's end of a `Connection`. Once it has let go of the state, it passes everything on.
class Connection::Link final : public Handler<ByteView> {
 public:
  explicit Link(detail::Ref<State> state, Session session = {})
      : state_(std::move(state)), session_(std::move(session)) {}

  void on_added(Context& context) override {
    state_->channel = context.channel();
    state_->context = &context;
    context.allow_half_closure();
    context.resume_reading();  // whatever `auto_read` says, since the view keeps its own limit
    if (state_->channel.is_active()) start_session();
  }

  void on_active(Context& context) override {
    start_session();
    context.fire_active();
  }

  void on_read(Context& context, ByteView data) override {
    if (!state_) return context.fire_read(data);
    const detail::Ref<State> state = state_;  // the reader may remove this handler
    // A reader that can run now takes the bytes where they are.
    if (state->held.empty() && state->lent.empty() && state->reader.stack != nullptr && data.size() >= state->wanted) {
      state->lent = data;
      state->reader.wake();
      data = std::exchange(state->lent, {});
      if (data.empty()) return;
    }
    state->held.trim();
    state->held.append(data);
    if (!context.hold_input(state->held.capacity())) {
      state->held = {};
      context.hold_input(0);
      state->input_end = Errc::evicted;
      return state->reader.wake();
    }
    const std::size_t wanted = state->reader.stack != nullptr ? state->wanted : 0;
    state->hold_reading(state->held.size() >= std::max(read_ahead_bytes, wanted));
    if (state->held.size() >= wanted) state->reader.wake();
  }

  void on_writability_changed(Context& context) override {
    if (state_ && context.is_writable()) state_->writer.wake();
    context.fire_writability_changed();
  }

  void on_input_shutdown(Context& context) override {
    if (!state_) return context.fire_input_shutdown();
    state_->input_end = state_->error ? state_->error : Errc::end_of_input;
    state_->reader.wake();
  }

  void on_output_shutdown(Context& context) override {
    if (state_) {
      state_->is_output_shut = true;
      state_->writer.wake();
    }
    context.fire_output_shutdown();
  }

  void on_error(Context& context, const Failure& failure) override {
    if (!state_) return context.fire_error(failure);
    if (!state_->error) state_->error = failure.code() ? failure.code() : make_error_code(std::errc::protocol_error);
    // After the socket's own errors the channel closes by itself, once the peer's last words have been read.
    if (failure.as<std::system_error>() == nullptr) context.close();
    state_->writer.wake();
  }

  void on_draining(Context& context) override {
    if (!state_ || !state_->has_session) return context.fire_draining();
    state_->owes_draining = true;
    state_->drain_if_idle();
  }

  void on_unregistered(Context& context) override {
    let_go(context.channel().is_active() ? Errc::not_registered : Errc::channel_closed);
    context.fire_unregistered();
  }

  void on_removed(Context& /*context*/) override { let_go(Errc::channel_closed); }

 private:
  /// A shutdown cancels a session that sleeps, perhaps in the middle of a reply.
  struct ResetIfCancelled {
    ~ResetIfCancelled() {
      if (state != nullptr && state->loop->is_shutting_down() && std::uncaught_exceptions() == 0)
        state->channel.abort();
    }
    State* state;
  };

  static Coroutine<> run(Connection connection, Session session) {
    ResetIfCancelled guard{connection.state_.get()};
    co_await session(connection);
    guard.state = nullptr;
  }

  void start_session() {
    if (!session_ || !state_) return;
    state_->has_session = true;
    const Future<void> ended = spawn(*state_->loop, run, Connection(state_), std::exchange(session_, {}));
    ended.add_listener([](const Future<void>& outcome) {
      if (!outcome.is_cancelled()) outcome.get();  // the loop logs what this throws
    });
  }

  void let_go(std::error_code why) {
    if (!state_) return;
    const detail::Ref<State> state = std::move(state_);
    state->hold_reading(false);
    state->context = nullptr;
    if (!state->error) state->error = state->channel.close_reason() ? state->channel.close_reason() : why;
    if (!state->input_end) state->input_end = state->error;
    for (State::Waiter* waiter : {&state->reader, &state->writer}) {
      if (waiter->timer.is_valid()) std::exchange(waiter->timer, {}).cancel();
      waiter->wake();
    }
  }

  detail::Ref<State> state_;
  Session session_;
};

namespace {

constexpr std::size_t most_written_unbroken = 1 << 20;
constexpr std::size_t least_write_cost = 256;

detail::Ref<detail::ConnectionState> make_connection_state(const Channel& channel) {
  if (!channel.loop().in_event_loop()) throw Error("a Connection must be made on its channel's loop");
  auto state = detail::make_ref<detail::ConnectionState>();
  state->loop = &channel.loop();
  return state;
}

/// Has the view in place before any byte can come. If `wanted` has gone, so has whoever was connecting.
PipelineInitializer viewing_initializer(std::weak_ptr<std::optional<Connection>> wanted, PipelineInitializer layers) {
  return [wanted = std::move(wanted), layers = std::move(layers)](Pipeline& pipeline) {
    const auto place = wanted.lock();
    if (!place) return void(pipeline.channel().close());
    if (layers) layers(pipeline);
    place->emplace(pipeline.channel());
  };
}

}  // namespace

Connection::Connection(const Channel& channel) : state_(make_connection_state(channel)) {
  channel.pipeline().emplace_back<Link>(state_);
  state_->channel = channel;
}

Connection::~Connection() {
  if (state_) state_->channel.close();
}

void Connection::serve(Pipeline& pipeline, Session session) {
  detail::require_callable(session, "serve");
  pipeline.emplace_back<Link>(make_connection_state(pipeline.channel()), std::move(session));
}

Coroutine<Connection> Connection::connect(std::string address, Delay timeout) {
  return connect(std::move(address), timeout, {});
}

Coroutine<Connection> Connection::connect(std::string address, Delay timeout, PipelineInitializer layers) {
  const auto made = std::make_shared<std::optional<Connection>>();
  const PipelineInitializer initializer = viewing_initializer(made, std::move(layers));
  const Future<Channel> connected =
      Bootstrap(*EventLoop::current()).pipeline(initializer).connect_timeout(timeout).connect(address);
  co_await connected;
  co_return std::move(made->value());
}

void Connection::shutdown_output() {
  state_->is_output_shut = true;
  state_->channel.shutdown_output();
}

void Connection::Wait::require_turn() const {
  if (EventLoop::current() != state_->loop) throw Error("a Connection is for coroutines on the loop that made it");
  if (waiter_->is_taken) throw Error("two coroutines cannot both read, or both write, on one Connection");
}

bool Connection::Read::await_ready() {
  require_turn();
  State& state = *state_;
  if (const std::size_t room = state.held.capacity(); room != 0) {
    state.held.trim();
    if (state.context != nullptr && state.held.capacity() != room) state.context->hold_input(state.held.capacity());
  }
  if (state.available() >= least_ || least_ > max_read_bytes || state.input_end || state.context == nullptr) {
    return true;
  }
  state.wanted = least_;
  state.hold_reading(false);
  return false;
}

Received Connection::Read::await_resume() noexcept {
  leave();
  State& state = *state_;
  if (least_ > max_read_bytes) return {{}, make_error_code(std::errc::message_size)};
  if (state.available() < least_) {
    return {{}, state.input_end ? state.input_end : make_error_code(std::errc::timed_out)};
  }
  if (!state.lent.empty()) return {std::exchange(state.lent, state.lent.skip(most_)).first(most_), {}};
  const ByteView bytes = state.held.view().first(most_);
  state.held.consume(bytes.size());
  return {bytes, {}};
}

bool Connection::Write::await_ready() {
  require_turn();
  if (state_->context == nullptr || state_->error || state_->is_output_shut) return true;
  state_->context->write(bytes_);
  state_->written_unbroken += std::max(bytes_.size(), least_write_cost);
  if (state_->written_unbroken < most_written_unbroken) return state_->channel.is_writable();
  // A peer that keeps up would otherwise let one coroutine keep the loop for ever.
  state_->context->schedule(
      [state = detail::Ref(state_)] {
        if (state->channel.is_writable()) state->writer.wake();
      },
      Duration::zero());
  return false;
}

std::error_code Connection::Write::await_resume() {
  leave();
  if (state_->error) return state_->error;
  if (state_->is_output_shut) return Errc::output_shut_down;
  if (state_->context == nullptr) return Errc::not_registered;
  return state_->channel.is_writable() ? std::error_code() : make_error_code(std::errc::timed_out);
}

}  // namespace loopyard
