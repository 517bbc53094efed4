#pragma once

#include <cstdint>

#include <loopyard/transport.hpp>

namespace loopyard::detail {

class ChannelCore;

/// Anything that a loop lends to its transport: a channel, a listener, a watched descriptor. It keeps itself alive
/// while it is attached. [loop thread]
class Socket {
 public:
  Socket(SocketRole role, Descriptor descriptor) noexcept : descriptor_(descriptor), role_(role) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  [[nodiscard]] Descriptor descriptor() const noexcept { return descriptor_; }
  [[nodiscard]] SocketRole role() const noexcept { return role_; }
  [[nodiscard]] SocketId id() const noexcept { return id_; }

  /// Whether its transport takes calls for it. One that is being released still gets events.
  [[nodiscard]] bool is_attached() const noexcept { return link_ == Link::attached; }
  [[nodiscard]] bool is_detached() const noexcept { return link_ == Link::detached; }

  // As in `TransportEvents`.
  virtual void on_data(ByteView /*data*/) noexcept {}
  virtual void on_datagram(const Datagram& /*datagram*/) noexcept {}
  virtual void on_read_complete() noexcept {}
  virtual void on_input_end(Errno /*error*/) noexcept {}
  virtual void on_accepted(Descriptor /*socket*/, const Address& /*peer*/) noexcept {}
  virtual void on_read_error(Errno /*error*/) noexcept {}
  virtual void on_connected(Errno /*error*/) noexcept {}
  virtual void on_sent(std::size_t /*count*/, Errno /*error*/) noexcept {}
  virtual void on_ready(Readiness /*ready*/) noexcept {}

  /// Another transport has adopted it, and knows nothing of what the last one was asked to do.
  virtual void on_handed_over() noexcept = 0;

  /// It has left the loop: because it asked to, or with the error for which no transport would adopt it.
  virtual void on_detached(Errno error) noexcept = 0;

  /// The phase in which it called `defer` is over.
  virtual void on_deferred() noexcept {}

  /// The loop is shutting down gracefully.
  virtual void drain() noexcept = 0;

  /// The loop can wait no longer.
  virtual void cut_off() noexcept = 0;

  [[nodiscard]] virtual ChannelCore* as_channel() noexcept { return nullptr; }

 protected:
  ~Socket() = default;

  /// Only while it is detached.
  void set_descriptor(Descriptor descriptor) noexcept { descriptor_ = descriptor; }

 private:
  friend class Switchboard;

  enum class Link : std::uint8_t { detached, attached, changing_transport, leaving };

  SocketId id_;
  Descriptor descriptor_;
  SocketRole role_;
  Link link_ = Link::detached;
  std::uint8_t lane_ = 0;
  bool deferred_ = false;
};

}  // namespace loopyard::detail
