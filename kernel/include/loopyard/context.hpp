#pragma once

#include <any>
#include <concepts>
#include <system_error>
#include <type_traits>
#include <utility>

#include <loopyard/channel.hpp>

namespace loopyard {

/// Keeps a handler and its context valid, for use in a later callback or on another thread.
template <class Context>
class Retained {
 public:
  Retained(Context& context, detail::ChannelPort& port, detail::HandlerNode& node) noexcept
      : context_(&context), port_(&port), node_(&node) {}

  Context* operator->() const noexcept { return context_; }
  Context& operator*() const noexcept { return *context_; }

 private:
  Context* context_;
  detail::Ref<detail::ChannelPort> port_;
  detail::Ref<detail::HandlerNode> node_;
};

/// A handler's place in its pipeline. Events start at the next handler and operations at the one before, where a
/// `Channel`'s start at the ends. It lasts as long as the handler; through `retain()`, any thread may use it.
class ContextBase {
 public:
  ContextBase(const ContextBase&) = delete;
  ContextBase& operator=(const ContextBase&) = delete;

  [[nodiscard]] Channel channel() const noexcept { return Channel(detail::Ref(&port())); }
  [[nodiscard]] Pipeline& pipeline() const noexcept { return port(); }
  [[nodiscard]] EventLoop& loop() const { return channel().loop(); }

  /// False once the channel is paused, backed up or closing. A decoder then stops, until `on_read_resumed`.
  /// [loop thread]
  [[nodiscard]] bool is_reading() const noexcept { return port().is_reading(); }

  /// [loop thread]
  [[nodiscard]] bool is_removed() const noexcept { return node_.stage_ == detail::HandlerNode::Stage::removed; }

  [[nodiscard]] bool is_writable() const { return channel().is_writable(); }

  /// Written, and not yet acknowledged by the peer's machine. It falls as a slow peer reads, long before the channel is
  /// writable again. It costs a system call. [loop thread]
  [[nodiscard]] std::size_t undelivered_bytes() const;

  // Controls for protocol handlers. Each handler has its own, which end when it is removed. [loop thread]

  /// Stops reading. `resume_reading` does not undo this, nor this `pause_reading`.
  void hold_reading(bool on) const;

  /// While on, input arrives even if reading has stopped. The handler keeps back whatever is not for itself.
  void read_while_paused(bool on) const;

  /// Whether input arrives: the channel is reading, or some handler reads while it is paused.
  [[nodiscard]] bool takes_input() const noexcept;

  /// Says how many written bytes this handler keeps back. They count in `queued_bytes` and against the cap. Above the
  /// high water mark the channel is unwritable and its coupled partner stops reading, but it does not itself.
  void hold_output(std::size_t bytes) const;

  /// The same for bytes behind a reply that has yet to come. The channel stays writable, or that reply could wait.
  void hold_replies(std::size_t bytes) const;

  /// Says how much memory this handler keeps for a message that has arrived in part. From 4 KiB up, that counts against
  /// `EngineLimits::max_queued_bytes`. Returns false if the channel has been evicted. Then free that memory at once,
  /// and call again: the handler's removal is a task away, and the loop may read from hundreds of channels before then.
  bool hold_input(std::size_t bytes) const;

  /// The peer's FIN calls `on_input_shutdown` whatever the options say, and it is for the handlers to close.
  void allow_half_closure() const noexcept { node_.allows_half_closure_ = true; }

  /// Whether the options or a handler after this one allow it.
  [[nodiscard]] bool allows_half_closure() const noexcept;

  /// Calls this handler's `on_flush` at the end of this task phase or read burst, wherever the channel is by then.
  void flush_later() const;

  /// Sets the channel's `close_reason`, unless there is one already.
  void set_close_reason(std::error_code reason) const noexcept;

  // Operations, as on `Channel`.
  void flush() const { begin(detail::Event::flush); }
  void shutdown_output() const { begin(detail::Event::shutdown_output); }
  void close() const { begin(detail::Event::close); }
  void abort() const { channel().abort(); }
  void pause_reading() const { channel().pause_reading(); }
  void resume_reading() const { channel().resume_reading(); }
  void read() const { channel().read(); }

  /// Completes `written` when the system has taken everything written so far.
  void confirm(Promise<void> written) const;

  /// Like `Channel::schedule`, but the task does not run once the handler has been removed.
  Future<void> schedule(Task task, Delay delay) const;

  // Events, for the handlers that follow.
  void fire_registered() const { fire(detail::Event::registered); }
  void fire_unregistered() const { fire(detail::Event::unregistered); }
  void fire_active() const { fire(detail::Event::active); }
  void fire_inactive() const { fire(detail::Event::inactive); }
  void fire_read_complete() const { fire(detail::Event::read_complete); }
  void fire_read_resumed() const { fire(detail::Event::read_resumed); }
  void fire_writability_changed() const { fire(detail::Event::writability_changed); }
  void fire_input_shutdown() const { fire(detail::Event::input_shutdown); }
  void fire_output_shutdown() const { fire(detail::Event::output_shutdown); }
  void fire_draining() const { fire(detail::Event::draining); }
  void fire_user_event(std::any event) const;
  void fire_error(Failure failure) const;

  /// For a decoder that has been removed: gives the bytes that it did not use to whichever handler reads in its place.
  /// [loop thread]
  void fire_leftover(ByteView bytes) const;

 protected:
  explicit ContextBase(detail::HandlerNode& node) noexcept : node_(node) {}
  ~ContextBase() = default;

  [[nodiscard]] detail::ChannelPort& port() const noexcept { return *node_.port_; }
  [[nodiscard]] detail::HandlerNode& node() const noexcept { return node_; }

  /// A handler that takes writes passes on operations that are in order already, so they never wait behind others.
  [[nodiscard, gnu::always_inline]] bool may_act() const noexcept {
    return port().is_here() && (!port().has_posted() || node_.takes_writes_);
  }

 private:
  void fire(detail::Event event) const;
  void begin(detail::Event operation) const;

  detail::HandlerNode& node_;
};

/// The context of a handler that gives `Gives` to the next one, and writes `Writes`.
template <class Gives, class Writes>
class HandlerContext final : public ContextBase {
 public:
  explicit HandlerContext(detail::HandlerNode& node) noexcept : ContextBase(node) {}

  [[nodiscard]] Retained<HandlerContext> retain() noexcept { return {*this, port(), node()}; }

  [[gnu::always_inline]] void fire_read(Gives message) const
    requires(!std::same_as<Gives, Nothing>)
  {
    if (port().is_here() && detail::usually(node().reader_ != nullptr)) [[likely]] {
      return node().reader_->receive_read(detail::Parcel(message));
    }
    fire_read_slowly(std::move(message));
  }

  void write(Writes message) const
    requires(!std::same_as<Writes, Nothing>)
  {
    if (may_act()) [[likely]] {
      if constexpr (std::same_as<Writes, ByteView>) {
        if (node().writes_to_socket_) return port().append(message);
      }
      if (detail::usually(node().writer_ != nullptr)) return node().writer_->receive_write(detail::Parcel(message));
    }
    write_slowly(std::move(message));
  }

  /// The same as two writes, and quicker. It is inline so that a header of fixed size is one store.
  [[gnu::always_inline]] void write(ByteView header, ByteView body) const
    requires std::same_as<Writes, ByteView>
  {
    if (may_act() && detail::usually(node().writes_to_socket_) && port().try_append(header, body)) [[likely]] {
      return;
    }
    write_apart(header, body);
  }

  void write(Writes message, Promise<void> written) const
    requires(!std::same_as<Writes, Nothing>)
  {
    write_slowly(std::move(message), std::move(written));
  }

  Future<void> write_and_flush(Writes message) const
    requires(!std::same_as<Writes, Nothing>)
  {
    const Promise<void> written = channel().make_promise();
    write(std::move(message), written);
    flush();
    return written.future();
  }

 private:
  [[gnu::noinline]] void write_apart(Writes header, Writes body) const {
    write(std::move(header));
    write(std::move(body));
  }

  [[gnu::noinline]] void fire_read_slowly(Gives message) const {
    if (port().is_here()) return port().route_read(&node(), detail::message_type<Gives>, detail::Parcel(message));
    port().post([from = detail::Ref(&node()), owned = detail::own(std::move(message))]() mutable {
      Gives plain = std::move(owned);
      from->port_->route_read(from.get(), detail::message_type<Gives>, detail::Parcel(plain));
    });
  }

  template <class... Written>
  [[gnu::noinline]] void write_slowly(Writes message, Written... written) const {
    if (may_act()) return route(node(), std::move(message), &written...);
    const std::size_t bytes = detail::weight_of(message);
    port().post([from = detail::Ref(&node()), owned = detail::own(std::move(message)),
                 written...]() mutable { route(*from, std::move(owned), &written...); },
                bytes);
  }

  static void route(detail::HandlerNode& from, Writes message, const Promise<void>* written = nullptr) {
    from.port_->route_write(&from, detail::message_type<Writes>, detail::Parcel(message), written);
  }
};

}  // namespace loopyard
