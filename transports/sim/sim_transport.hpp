#pragma once

#include <deque>
#include <vector>

#include <loopyard/transport_provider.hpp>

#include "datagrams.hpp"
#include "socket_calls.hpp"

namespace loopyard::sim {

/// One loop's view of the network. It lists the sockets that have news, so an idle one costs a turn nothing.
class SimTransport final : public SocketCalls, private Watcher {
 public:
  SimTransport(Network& network, const TransportSetup& setup)
      : SocketCalls(network), datagrams_(network), events_(setup.events), loop_(setup.loop) {}
  ~SimTransport() override;

  Errno adopt(SocketId id, Descriptor descriptor, SocketRole role) noexcept override;
  void release(SocketId id) noexcept override;
  void connect(SocketId id, const Address& peer) noexcept override;
  void set_reading(SocketId id, bool reading) noexcept override;

  /// Never called, since `adopt` refuses to watch.
  void set_interest(SocketId /*id*/, Readiness /*interest*/) noexcept override {}
  SendResult try_send(SocketId id, std::span<const ByteView> pieces) noexcept override;
  SendResult send(SocketId id, std::span<const ByteView> pieces) noexcept override;
  SendResult send_datagrams(SocketId id, std::span<const Datagram> datagrams) noexcept override;

  /// Never waits: only the simulator moves the clock.
  Errno run(Duration max_wait) noexcept override;

 private:
  struct Entry {
    [[nodiscard]] bool has_connected() const;
    [[nodiscard]] bool has_sent() const;
    [[nodiscard]] bool has_input() const;

    SocketId id{};
    Socket* socket = nullptr;
    Errno datagram_connect = 0;  // its outcome, which is known at once
    bool connecting = false;
    bool reading = false;
    bool sending = false;
    bool releasing = false;
    bool listed = false;
  };

  void notice(const Socket& socket) override;
  void report(Entry& entry);
  void report_connections(Entry& entry);
  void report_bytes(Entry& entry);
  void report_datagrams(Entry& entry);

  Datagrams datagrams_;
  TransportEvents& events_;
  SteppedLoop& loop_;
  std::deque<Entry> entries_;  // a handler may adopt while an entry is in use, and a deque does not move them
  std::deque<std::uint32_t> listed_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(64 * 1024);
};

}  // namespace loopyard::sim
