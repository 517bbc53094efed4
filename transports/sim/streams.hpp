#pragma once

#include <span>

#include "network.hpp"

namespace loopyard::sim {

/// Connections that behave as TCP's do. A byte stays in its sender's buffer until the receiver's has taken it, and
/// is acknowledged at that moment. Nothing is lost and nothing times out: a partition only holds segments up.
class Streams {
 public:
  explicit Streams(Network& network) noexcept : network_(network) {}

  Errno listen(Socket& socket, int backlog);

  /// Takes the first connection from a backlog that has one.
  [[nodiscard]] Socket& accept(Socket& listener);

  /// The outcome is in `socket.side->connected`, now or later. Does nothing to a socket that has begun already.
  void connect(Socket& socket, const Address& peer);

  [[nodiscard]] static std::size_t room_to_send(const Socket& socket);
  SendResult send(Socket& socket, std::span<const ByteView> pieces);
  [[nodiscard]] std::size_t receive(Socket& socket, std::span<std::byte> buffer);
  Errno shutdown_output(Socket& socket);
  void close(Socket& socket, Closing how);
  void reset_both_ends(const Side& side);

  /// Hands the other side whatever of this side's segments has arrived and fits.
  void transmit(const Side& from);

 private:
  using Kind = Segment::Kind;

  void post(const Side& from, Kind kind, std::size_t size = 0);

  /// Each returns false if the segment has to wait for the receiver.
  bool arrive(const Side& from, Segment& segment);
  bool arrive_connect(const Side& from);
  bool arrive_data(const Side& from, Segment& segment);

  void send_reset(const Side& from);
  void suffer_reset(const Side& side);

  Network& network_;
};

}  // namespace loopyard::sim
