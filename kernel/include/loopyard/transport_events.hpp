#pragma once

#include <cstddef>
#include <cstdint>

#include <loopyard/address.hpp>
#include <loopyard/bytes.hpp>
#include <loopyard/datagram.hpp>

namespace loopyard {

/// An `errno` value. Zero is success.
using Errno = int;

/// An open socket. The operating system's are zero or more; a simulated network's are below `no_descriptor`.
using Descriptor = int;
inline constexpr Descriptor no_descriptor = -1;

/// A socket while one transport has it. The kernel picks slots densely from 0, so a transport can index a table by
/// them, and changes the generation whenever it uses a slot again, so a stale event cannot reach a new socket.
struct SocketId {
  std::uint32_t slot = 0;
  std::uint32_t generation = 0;

  friend bool operator==(SocketId, SocketId) = default;
};

/// What a watched descriptor is wanted for, or is ready for. An error or a hang-up counts as all that was wanted.
struct Readiness {
  bool readable = false;
  bool writable = false;

  friend bool operator==(Readiness, Readiness) = default;
};

/// What a transport tells its loop, and only from inside `Transport::run`.
/// Each call runs users' handlers, which may call back into the transport about any socket, and adopt new ones.
class TransportEvents {
 public:
  /// Bytes from a stream, never none, lent for the call.
  virtual void on_data(SocketId id, ByteView data) noexcept = 0;

  /// One datagram, lent for the call. It may be empty.
  virtual void on_datagram(SocketId id, const Datagram& datagram) noexcept = 0;

  /// Ends a burst of up to 16 `on_data` or 64 `on_datagram` calls, within the same `run`. Replies are sent from here.
  virtual void on_read_complete(SocketId id) noexcept = 0;

  /// A stream's input has ended, after all its bytes: zero for the peer's FIN, else why. Reading is then off.
  virtual void on_input_end(SocketId id, Errno error) noexcept = 0;

  /// A new connection, non-blocking and with the listener's options. The kernel now owns `socket`.
  virtual void on_accepted(SocketId listener, Descriptor socket, const Address& peer) noexcept = 0;

  /// An accept or a datagram receive failed, and the socket is still good. Reading stays on.
  virtual void on_read_error(SocketId id, Errno error) noexcept = 0;

  virtual void on_connected(SocketId id, Errno error) noexcept = 0;

  /// Ends the send in flight, of which `count` more bytes went. Zero means only that there may be room again.
  virtual void on_sent(SocketId id, std::size_t count, Errno error) noexcept = 0;

  /// A watched descriptor is ready. Level-triggered: it comes in every `run` for as long as that holds.
  virtual void on_ready(SocketId id, Readiness ready) noexcept = 0;

  /// The last event of `id`, exactly once. The transport holds nothing of the socket or its buffers any more.
  virtual void on_released(SocketId id) noexcept = 0;

 protected:
  ~TransportEvents() = default;
};

}  // namespace loopyard
