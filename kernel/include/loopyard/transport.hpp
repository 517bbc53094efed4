#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <loopyard/socket_option.hpp>
#include <loopyard/time.hpp>
#include <loopyard/transport_events.hpp>

namespace loopyard {

enum class SocketRole : std::uint8_t {
  stream,
  listener,
  datagram,
  watched,  ///< Any descriptor of the user's, or the loop's own wake-up descriptor.
};

enum class Closing : std::uint8_t {
  normal,
  reset,   ///< Drop what is unsent, and reset the peer.
  unlink,  ///< Also remove the file that a Unix-domain socket is bound to.
};

struct SendResult {
  std::size_t count = 0;   ///< Bytes, or whole datagrams, that have gone.
  Errno error = 0;         ///< Why the next one did not. A full socket is no error.
  bool in_flight = false;  ///< `on_sent` will follow, and until then the socket takes no other send.
};

/// No gathered send has more pieces than this, which every system takes.
inline constexpr std::size_t max_send_pieces = 64;

/// Moves the bytes of one loop's sockets. The kernel owns them, so that one transport can release a socket and
/// another adopt it. Made, used and destroyed on its loop's thread, and destroyed only when it has no sockets.
class Transport {
 public:
  virtual ~Transport() = default;

  // Calls on a descriptor. They finish at once, whichever transport has adopted it, if any.

  /// Opens a socket that does not block, raise SIGPIPE or pass to child programs.
  virtual Errno open(Family family, SocketRole role, Descriptor& opened) noexcept = 0;

  /// Makes a stream socket that the user opened like those of `open`.
  virtual Errno prepare(Descriptor socket) noexcept = 0;

  /// Takes over a Unix-domain path at which nothing listens any more.
  virtual Errno bind(Descriptor socket, const Address& address) noexcept = 0;

  /// A backlog of zero is the system's largest.
  virtual Errno listen(Descriptor socket, int backlog) noexcept = 0;

  virtual Errno set_option(Descriptor socket, SocketOption option, int value) noexcept = 0;
  virtual Errno get_option(Descriptor socket, SocketOption option, int& value) noexcept = 0;
  virtual Errno local_address(Descriptor socket, Address& address) noexcept = 0;
  virtual Errno peer_address(Descriptor socket, Address& address) noexcept = 0;

  /// Sends FIN. No send is in flight.
  virtual Errno shutdown_output(Descriptor socket) noexcept = 0;

  /// Bytes sent that have not reached the peer's machine: none on a Unix-domain socket. Shows a slow peer's progress.
  [[nodiscard]] virtual std::size_t unacknowledged_bytes(Descriptor socket) noexcept = 0;

  /// No transport has the socket adopted.
  virtual void close(Descriptor socket, Closing how) noexcept = 0;

  // Calls on an adopted socket. None reports an event itself, and none follows `release`.

  /// Starts to serve `socket` as `id`, with reading off. On failure the transport keeps nothing.
  virtual Errno adopt(SocketId id, Descriptor socket, SocketRole role) noexcept = 0;

  /// Stops all work on the socket and leaves it open. Whatever beat the stop is still reported (bytes, accepted
  /// sockets, an end of input, a connect's outcome, the part of a send that went), and then `on_released`.
  virtual void release(SocketId id) noexcept = 0;

  /// Leads to `on_connected`, on a datagram socket too. After a hand-over, the connect may have begun or ended already.
  virtual void connect(SocketId id, const Address& peer) noexcept = 0;

  /// Subscribes to bytes, datagrams or connections. Switching off ends a burst; what was already taken from the
  /// system may still be reported.
  virtual void set_reading(SocketId id, bool reading) noexcept = 0;

  /// Says what a watched descriptor is wanted for.
  virtual void set_interest(SocketId id, Readiness interest) noexcept = 0;

  /// Sends as much of `pieces` as the socket takes now. They are borrowed for the call, and nothing stays in flight.
  virtual SendResult try_send(SocketId id, std::span<const ByteView> pieces) noexcept = 0;

  /// Sends now or later. Unless everything went or there was an error, the result is in flight. The list is borrowed
  /// for the call; the bytes stay where they are until `on_sent` or `on_released`.
  virtual SendResult send(SocketId id, std::span<const ByteView> pieces) noexcept = 0;

  /// Sends datagrams now, in order, until one fails or the socket is full. If it is full the result is in flight,
  /// and `on_sent` reports zero when there is room. All is borrowed for the call.
  virtual SendResult send_datagrams(SocketId id, std::span<const Datagram> datagrams) noexcept = 0;

  /// Waits until there are events or `max_wait` has passed, and reports a bounded number of them. It does not wait
  /// if it has something to report, a release included. Returns EINTR if a signal cut the wait short. Any other error
  /// makes the loop replace this transport, so releases must be reported even then.
  virtual Errno run(Duration max_wait) noexcept = 0;
};

}  // namespace loopyard
