#pragma once

#include <cerrno>
#include <utility>
#include <vector>

#include <loopyard/transport_provider.hpp>

namespace loopyard::testing::detail {

/// What has happened to the one socket of a `NullTransport`.
struct NullSocket {
  bool output_shut = false;
  bool peer_sent_fin = false;
};

/// Serves one stream whose peer takes every byte and sends none. It never waits.
class NullTransport final : public Transport {
 public:
  NullTransport(TransportEvents& events, NullSocket& socket) : events_(events), socket_(socket) {}

  Errno open(Family /*family*/, SocketRole /*role*/, Descriptor& opened) noexcept override {
    opened = descriptor;
    return std::exchange(opened_, true) ? EMFILE : 0;
  }
  Errno prepare(Descriptor /*socket*/) noexcept override { return EBADF; }
  Errno bind(Descriptor /*socket*/, const Address& /*address*/) noexcept override { return EOPNOTSUPP; }
  Errno listen(Descriptor /*socket*/, int /*backlog*/) noexcept override { return EOPNOTSUPP; }
  Errno set_option(Descriptor /*socket*/, SocketOption /*option*/, int /*value*/) noexcept override { return 0; }
  Errno get_option(Descriptor /*socket*/, SocketOption /*option*/, int& /*value*/) noexcept override {
    return ENOPROTOOPT;
  }
  Errno local_address(Descriptor socket, Address& address) noexcept override { return peer_address(socket, address); }
  Errno peer_address(Descriptor /*socket*/, Address& address) noexcept override {
    address = peer_;
    return 0;
  }
  Errno shutdown_output(Descriptor /*socket*/) noexcept override {
    socket_.output_shut = true;
    return 0;
  }
  std::size_t unacknowledged_bytes(Descriptor /*socket*/) noexcept override { return 0; }
  void close(Descriptor /*socket*/, Closing /*how*/) noexcept override { socket_.output_shut = true; }

  Errno adopt(SocketId id, Descriptor socket, SocketRole role) noexcept override {
    // The first is the loop's wake-up descriptor, which a transport that never waits need not look at.
    if (role == SocketRole::watched) return std::exchange(has_waker_, true) ? EOPNOTSUPP : 0;
    if (socket != descriptor) return EBADF;
    id_ = id;
    return 0;
  }
  void release(SocketId id) noexcept override {
    releasing_.push_back(id);
    if (id == id_) connecting_ = reading_ = false;
  }
  void connect(SocketId /*id*/, const Address& peer) noexcept override {
    peer_ = peer;
    connecting_ = true;
  }
  void set_reading(SocketId /*id*/, bool reading) noexcept override { reading_ = reading; }
  void set_interest(SocketId /*id*/, Readiness /*interest*/) noexcept override {}
  SendResult send(SocketId id, std::span<const ByteView> pieces) noexcept override { return try_send(id, pieces); }
  SendResult try_send(SocketId /*id*/, std::span<const ByteView> pieces) noexcept override {
    SendResult all;
    for (const ByteView piece : pieces) all.count += piece.size();
    return all;
  }
  SendResult send_datagrams(SocketId /*id*/, std::span<const Datagram> /*datagrams*/) noexcept override {
    return {.error = EOPNOTSUPP};
  }

  Errno run(Duration /*max_wait*/) noexcept override {
    if (std::exchange(connecting_, false)) events_.on_connected(id_, 0);
    if (socket_.peer_sent_fin && std::exchange(reading_, false)) events_.on_input_end(id_, 0);
    for (const SocketId id : std::exchange(releasing_, {})) events_.on_released(id);
    return 0;
  }

 private:
  static constexpr Descriptor descriptor = no_descriptor - 1;

  TransportEvents& events_;
  NullSocket& socket_;
  SocketId id_;
  Address peer_;
  bool opened_ = false;
  bool connecting_ = false;
  bool reading_ = false;
  bool has_waker_ = false;
  std::vector<SocketId> releasing_;
};

class NullProvider final : public TransportProvider {
 public:
  [[nodiscard]] Capabilities capabilities() const noexcept override { return {.system_sockets = false}; }
  [[nodiscard]] Transport* create(const TransportSetup& setup, Reason& reason) noexcept override {
    return make_or_explain<NullTransport>(reason, setup.events, socket);
  }

  NullSocket socket;
};

}  // namespace loopyard::testing::detail
