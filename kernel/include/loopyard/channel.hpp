#pragma once

#include <any>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <loopyard/address.hpp>
#include <loopyard/channel_options.hpp>
#include <loopyard/detail/channel_port.hpp>
#include <loopyard/socket_option.hpp>

namespace loopyard {

/// Fills a new channel's pipeline, on its loop. If it throws, the channel is closed.
using PipelineInitializer = std::function<void(Pipeline&)>;

/// A handle on a connection or a datagram socket. Copy it, use it and drop it on any thread, even after its engine;
/// dropping it does not close it. If one call returned before another began, they take effect in that order.
class Channel {
 public:
  /// Refers to nothing. Only `is_valid`, comparison and assignment work; all else throws `Error`.
  Channel() noexcept = default;
  explicit Channel(detail::Ref<detail::ChannelPort> port) noexcept : port_(std::move(port)) {}

  /// Takes over a connected stream socket. It does nothing until `register_channel` gives it a loop.
  [[nodiscard]] static Channel from_socket(int descriptor, const ChannelOptions& options = {});

  [[nodiscard]] bool is_valid() const noexcept { return static_cast<bool>(port_); }
  friend bool operator==(const Channel&, const Channel&) = default;

  // State.

  /// Until its socket has been closed.
  [[nodiscard]] bool is_open() const;

  /// Connected, and not yet told to close.
  [[nodiscard]] bool is_active() const;
  [[nodiscard]] bool is_registered() const;

  /// False from the high water mark down to the low one, and once writes are no longer taken.
  [[nodiscard]] bool is_writable() const;

  /// Written and not yet taken by the system. Off the loop, this can miss the writes of the current turn.
  [[nodiscard]] std::size_t queued_bytes() const;

  /// Empty until the channel is active. They last after it closes.
  [[nodiscard]] Address local_address() const;
  [[nodiscard]] Address remote_address() const;

  /// Why the channel closed. Empty while it is open, and after an orderly close.
  [[nodiscard]] std::error_code close_reason() const;

  /// What it was made with.
  [[nodiscard]] const ChannelOptions& options() const;

  // Writing.

  /// Passes `message` to the last handler that takes writes, or to the socket. Anything that converts to `ByteView`
  /// serves as bytes. Writes are sent, together, at the end of the read burst or the task phase.
  template <class Message>
  void write(Message&& message) const {
    write_with(std::forward<Message>(message));
  }

  /// `written` succeeds when the system has taken every byte. Cancelling it skips a write that is still on its way.
  template <class Message>
  void write(Message&& message, Promise<void> written) const {
    write_with(std::forward<Message>(message), std::move(written));
  }

  template <class Message>
  Future<void> write_and_flush(Message&& message) const {
    const Promise<void> written = make_promise();
    write(std::forward<Message>(message), written);
    flush();
    return written.future();
  }

  /// Sends what is queued at once.
  void flush() const;

  // Closing.

  /// Sends what is queued, then FIN. Later writes fail, and reading goes on.
  void shutdown_output() const;

  /// Sends what is queued, then FIN, and discards input until the peer has closed too. Returns `close_future()`.
  Future<void> close() const;

  /// Drops what is queued and resets the peer. Returns `close_future()`.
  Future<void> abort() const;

  /// Succeeds when the socket has been closed, for whatever reason.
  [[nodiscard]] Future<void> close_future() const;

  // Reading.

  void pause_reading() const;
  void resume_reading() const;

  /// While reading is paused, allows one more read.
  void read() const;

  /// Makes each of two channels on one loop stop reading while the other's output is backed up, as a proxy needs.
  /// They then move together. The future fails if they are on different loops, or either is coupled already.
  Future<void> couple(const Channel& other) const;

  // Its loop.

  /// Throws `Error` if it has none.
  [[nodiscard]] EventLoop& loop() const;

  /// Runs tasks on the channel's loop wherever that moves, in order with its other operations.
  [[nodiscard]] Executor& executor() const;

  /// A promise whose listeners run on the channel's loop.
  template <class T = void>
  [[nodiscard]] Promise<T> make_promise() const {
    return Promise<T>(&home());
  }

  /// A timer that moves with the channel, and is cancelled when it closes.
  Future<void> schedule(Task task, Delay delay) const;

  /// Takes the channel off its loop and leaves the socket open. Operations wait until it is registered again.
  Future<void> deregister() const;

  /// Moves the channel, with its handlers, timers and bytes. Handlers see it unregistered here and registered there.
  /// If the future fails, the channel is still where it was.
  Future<void> move_to(EventLoop& target) const;
  void set_movable(bool movable) const;

  // The rest.

  [[nodiscard]] Pipeline& pipeline() const { return port(); }

  /// Runs `changes` on the channel's loop, as one `Pipeline::edit`.
  Future<void> edit_pipeline(PipelineInitializer changes) const;

  /// Passes `event` to every handler's `on_user_event`, from the head.
  void fire_user_event(std::any event) const;

  Future<void> set_option(SocketOption option, int value) const;
  [[nodiscard]] Future<int> option(SocketOption option) const;

  void set_attribute(std::string name, std::any value) const;

  /// Nothing if there is no such attribute, or it is no `T`.
  template <class T>
  [[nodiscard]] std::optional<T> attribute(std::string_view name) const {
    std::any value = find_attribute(name);
    if (T* found = std::any_cast<T>(&value)) return std::move(*found);
    return std::nullopt;
  }

  /// For the library's own headers.
  [[nodiscard]] detail::ChannelPort& port() const {
    if (!port_) throw_empty();
    return *port_;
  }

 private:
  [[noreturn]] static void throw_empty();
  [[nodiscard]] detail::Home& home() const;
  [[nodiscard]] std::any find_attribute(std::string_view name) const;

  template <class Message, class... Written>
  void write_with(Message&& message, Written... written) const {
    using Plain = std::decay_t<Message>;
    if constexpr (std::is_convertible_v<Plain, const char*> || std::is_same_v<Plain, std::string_view> ||
                  (std::ranges::borrowed_range<Plain> && ByteRange<Plain>)) {
      write_with(ByteView(message), std::move(written)...);
    } else if (detail::ChannelPort& target = port(); target.may_act()) {
      deliver<Plain>(target, std::forward<Message>(message), &written...);
    } else {
      const std::size_t bytes = detail::weight_of(message);
      target.post([&target, owned = detail::own(std::forward<Message>(message)),
                   written...]() mutable { deliver<Plain>(target, std::move(owned), &written...); },
                  bytes);
    }
  }

  template <class Plain, class Message>
  static void deliver(detail::ChannelPort& target, Message&& message, const Promise<void>* written = nullptr) {
    if constexpr (ByteRange<Plain> && !std::is_same_v<Plain, ByteView>) {
      if (!target.tail_takes(detail::message_type<Plain>)) return deliver<ByteView>(target, ByteView(message), written);
    }
    Plain plain = std::forward<Message>(message);
    target.route_write(nullptr, detail::message_type<Plain>, detail::Parcel(plain), written);
  }

  detail::Ref<detail::ChannelPort> port_;
};

}  // namespace loopyard

template <>
struct std::hash<loopyard::Channel> {
  std::size_t operator()(const loopyard::Channel& channel) const {
    return std::hash<const void*>()(channel.is_valid() ? &channel.port() : nullptr);
  }
};
