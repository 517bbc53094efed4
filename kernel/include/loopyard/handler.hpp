#pragma once

#include <any>
#include <concepts>
#include <utility>

#include <loopyard/context.hpp>

namespace loopyard {

/// A step in a pipeline. On the way in it reads `Reads` and gives `Gives`; on the way out it takes `Takes` and writes
/// `Writes`. Messages pass by a handler that has `Nothing` for them. Derive from one of the aliases below.
///
/// Every callback runs on the channel's loop, and by default passes its event on. What one throws goes to this
/// handler's `on_error`.
template <class Reads, class Gives, class Takes, class Writes>
class BasicHandler : public detail::HandlerNode {
 public:
  using Context = HandlerContext<Gives, Writes>;

  /// The first call that a handler gets, and the last.
  virtual void on_added(Context& /*context*/) {}
  virtual void on_removed(Context& /*context*/) {}

  virtual void on_registered(Context& context) { context.fire_registered(); }
  virtual void on_active(Context& context) { context.fire_active(); }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): an override may keep it
  virtual void on_read([[maybe_unused]] Context& context, [[maybe_unused]] Reads message) {
    if constexpr (passes_on<Reads, Gives>) context.fire_read(std::move(message));
  }

  /// A burst of reads is over.
  virtual void on_read_complete(Context& context) { context.fire_read_complete(); }

  /// `is_reading` has become true again. A decoder gives what it held back.
  virtual void on_read_resumed(Context& context) { context.fire_read_resumed(); }

  virtual void on_writability_changed(Context& context) { context.fire_writability_changed(); }

  /// The peer has sent FIN, and every byte before it has been read. Only with `allow_half_closure`.
  virtual void on_input_shutdown(Context& context) { context.fire_input_shutdown(); }
  virtual void on_output_shutdown(Context& context) { context.fire_output_shutdown(); }

  /// The loop is shutting down gracefully. At the tail this closes the channel; a handler that keeps it, to finish a
  /// request, closes the channel itself.
  virtual void on_draining(Context& context) { context.fire_draining(); }

  virtual void on_user_event(Context& context, const std::any& event) { context.fire_user_event(event); }

  /// At the tail this is logged, and the channel stays as it is.
  virtual void on_error(Context& context, const Failure& failure) { context.fire_error(failure); }

  virtual void on_inactive(Context& context) { context.fire_inactive(); }
  virtual void on_unregistered(Context& context) { context.fire_unregistered(); }

  // Only a handler that takes writes gets these. One that holds writes back holds these behind them.

  /// What this throws fails the write's promise, if it has one.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): an override may keep it
  virtual void on_write([[maybe_unused]] Context& context, [[maybe_unused]] Takes message) {
    if constexpr (passes_on<Takes, Writes>) context.write(std::move(message));
  }

  /// Follows a write that has a promise.
  virtual void on_confirm(Context& context, const Promise<void>& written) { context.confirm(written); }
  virtual void on_flush(Context& context) { context.flush(); }
  virtual void on_shutdown_output(Context& context) { context.shutdown_output(); }
  virtual void on_close(Context& context) { context.close(); }

 protected:
  /// For the library's own handlers.
  [[nodiscard]] Context& own_context() noexcept { return own_context_; }

 private:
  template <class From, class To>
  static constexpr bool passes_on = std::same_as<From, To> && !std::same_as<From, Nothing>;

  [[nodiscard]] const detail::HandlerTypes& message_types() const noexcept final {
    using detail::message_type;
    static constexpr detail::HandlerTypes types{message_type<Reads>, message_type<Gives>, message_type<Takes>,
                                                message_type<Writes>};
    return types;
  }

  void call_on_read(detail::Parcel message) final { on_read(own_context_, message.open<Reads>()); }

  /// An encoder of the library's that cannot block overrides this, to go unnamed and save a call for each message.
  void call_on_write(detail::Parcel message) override {
    const detail::Running running(*this);
    on_write(own_context_, message.open<Takes>());
  }

  void receive_event(detail::Event event, const void* payload) final {
    using detail::Event;
    // clang-format off
    switch (event) {
      case Event::added: return on_added(own_context_);
      case Event::removed: return on_removed(own_context_);
      case Event::registered: return on_registered(own_context_);
      case Event::unregistered: return on_unregistered(own_context_);
      case Event::active: return on_active(own_context_);
      case Event::inactive: return on_inactive(own_context_);
      case Event::read_complete: return on_read_complete(own_context_);
      case Event::read_resumed: return on_read_resumed(own_context_);
      case Event::writability_changed: return on_writability_changed(own_context_);
      case Event::input_shutdown: return on_input_shutdown(own_context_);
      case Event::output_shutdown: return on_output_shutdown(own_context_);
      case Event::draining: return on_draining(own_context_);
      case Event::user_event: return on_user_event(own_context_, *static_cast<const std::any*>(payload));
      case Event::error: return on_error(own_context_, *static_cast<const Failure*>(payload));
      case Event::flush: return on_flush(own_context_);
      case Event::confirm: return on_confirm(own_context_, *static_cast<const Promise<void>*>(payload));
      case Event::shutdown_output: return on_shutdown_output(own_context_);
      case Event::close: return on_close(own_context_);
    }
    // clang-format on
  }

  Context own_context_{*this};
};

/// Reads `In`, and answers with `Out`. It may also pass what it reads on.
template <class In, class Out = In>
using Handler = BasicHandler<In, In, Nothing, Out>;

/// Turns what it reads into something else.
template <class From, class To>
using Decoder = BasicHandler<From, To, Nothing, Nothing>;

/// Turns what is written into something else.
template <class From, class To = ByteView>
using Encoder = BasicHandler<Nothing, Nothing, From, To>;

/// Both: between `Wire` on the socket's side, and `In` and `Out` on the program's.
template <class Wire, class In, class Out = In>
using Codec = BasicHandler<Wire, In, Out, Wire>;

/// Sees events, and no messages.
using EventHandler = BasicHandler<Nothing, Nothing, Nothing, Nothing>;

}  // namespace loopyard
