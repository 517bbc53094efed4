#pragma once

#include <cstdint>
#include <span>

#include <loopyard/detail/adopting_transport.hpp>

#include "receive_buffers.hpp"
#include "requests.hpp"
#include "ring.hpp"

namespace loopyard::uring {

struct Options {
  unsigned queue_size = 512;  ///< Submissions. There is room for eight times as many completions.
  unsigned buffers = 256;
};

/// A slot is released only after the last completion of every request made for it, so none can reach a later socket.
class UringTransport final : public detail::AdoptingTransport<Requests> {
 public:
  /// Throws if the system gives no ring.
  UringTransport(TransportEvents& listener, const Options& options);

  void release(SocketId id) noexcept override;
  void set_reading(SocketId id, bool reading) noexcept override;
  SendResult send(SocketId id, std::span<const ByteView> pieces) noexcept override;
  Errno run(Duration max_wait) noexcept override;

 private:
  /// Enters the ring once, and handles what completed. Returns whether anything did.
  bool turn(Duration max_wait) noexcept;
  void abandon_ring() noexcept;

  void update_requests(SocketId id, Socket& socket) noexcept;
  void start_multishot(SocketId id, Socket& socket) noexcept;
  void start_poll(SocketId id, Socket& socket, Readiness interest) noexcept;
  void cancel(SocketId id, Socket& socket, Request request) noexcept;
  [[nodiscard]] io_uring_sqe* entry_or_retry(SocketId id) noexcept;
  static void commit(io_uring_sqe& entry, SocketId id, Socket& socket, Request request) noexcept;

  void complete(const Completion& completion) noexcept;
  void cancel_failed(std::uint32_t slot, Request request, Errno error) noexcept;
  void received(SocketId id, Socket& socket, const Completion& completion) noexcept;
  void accepted(SocketId id, const Completion& completion) noexcept;
  void sent(SocketId id, Socket& socket, const Completion& completion) noexcept;
  void polled(SocketId id, Socket& socket, const Completion& completion) noexcept;
  void end_burst() noexcept;
  void be_cautious(SocketId id) noexcept;

  ReceiveBuffers buffers_;  // Outlives the ring, which writes to it.
  Ring ring_;
  Errno broken_ = 0;       // Why the ring was abandoned.
  bool reported_ = false;  // This run has something to show, and must not wait any more.
  SocketId burst_{};
  unsigned burst_reads_ = 0;
  std::size_t burst_bytes_ = 0;
};

}  // namespace loopyard::uring
