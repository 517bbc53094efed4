#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <loopyard/future.hpp>
#include <loopyard/transport_provider.hpp>

#include "loop/socket.hpp"

namespace loopyard::detail {

class Loop;

/// Connects a loop's sockets to its transport, and hands them from one transport to the next. [loop thread]
///
/// There are two lanes. A hand-over prepares a transport in the idle lane, makes that lane the active one, and
/// releases sockets from the other, a batch a turn, adopting each as it comes free. Undoing it is the same again.
class Switchboard final : private TransportEvents {
 public:
  explicit Switchboard(Loop& loop) noexcept : loop_(loop) {}

  [[nodiscard]] bool has_transport() const noexcept { return static_cast<bool>(active().transport); }
  [[nodiscard]] const std::shared_ptr<TransportProvider>& provider() const noexcept { return active().provider; }

  /// For calls on a descriptor.
  [[nodiscard]] Transport& transport() const noexcept { return *active().transport; }

  /// For calls on an attached socket.
  [[nodiscard]] Transport& transport_of(const Socket& socket) const noexcept { return *lanes_[socket.lane_].transport; }

  [[nodiscard]] Errno attach(Socket& socket);

  /// Leads to `on_detached`, never from inside this call. The socket must not be detached already.
  void detach(Socket& socket) noexcept;

  /// Asks for `on_deferred` at the end of this phase.
  void defer(Socket& socket) {
    if (!socket.is_detached() && !std::exchange(socket.deferred_, true)) deferred_.push_back(socket.id_);
  }
  void run_deferred() noexcept;

  /// Runs the transports. `max_wait` is zero whenever `is_restless`.
  [[nodiscard]] Errno run(Duration max_wait) noexcept;
  [[nodiscard]] bool is_restless() const noexcept { return !deferred_.empty() || is_handing_over(); }
  [[nodiscard]] bool is_handing_over() const noexcept { return standby().sockets != 0 || switched_.has_value(); }

  [[nodiscard]] std::size_t size() const noexcept { return lanes_[0].sockets + lanes_[1].sockets; }
  [[nodiscard]] std::size_t watched() const noexcept { return watched_; }

  /// `visit` may attach and detach.
  template <class Visit>
  void for_each(Visit visit) {
    // NOLINTNEXTLINE(modernize-loop-convert): attaching would invalidate an iterator
    for (std::size_t slot = 0, end = slots_.size(); slot < end; ++slot) {
      if (Socket* socket = slots_[slot]) visit(*socket);
    }
  }

  // The steps of a hand-over.

  /// Throws `Error` if the provider declines.
  void prepare(std::shared_ptr<TransportProvider> provider);

  /// `switched` fails if the other transport refuses a socket, which then stays where it was. If `insist` is set,
  /// that socket is given up instead.
  void switch_lanes(Promise<void> switched, bool insist);

  /// The idle lane must be empty.
  void retire_standby() noexcept { lanes_[active_ ^ 1].clear(); }
  void retire_all() noexcept;

  /// Starts to measure the time that each socket's input takes.
  void start_sampling() { costs_.assign(slots_.size(), Duration::zero()); }
  [[nodiscard]] Duration sampled_cost(const Socket& socket) const noexcept;
  void stop_sampling() noexcept { costs_ = {}; }

 private:
  struct Lane {
    void clear() noexcept {
      transport.reset();
      provider.reset();
    }

    std::shared_ptr<TransportProvider> provider;
    std::unique_ptr<Transport> transport;  // after the provider, which must outlive it
    std::size_t sockets = 0;
  };

  [[nodiscard]] const Lane& active() const noexcept { return lanes_[active_]; }
  [[nodiscard]] const Lane& standby() const noexcept { return lanes_[active_ ^ 1]; }

  [[nodiscard]] Errno adopt(Socket& socket, std::uint8_t lane);
  void free_slot(std::uint32_t slot) noexcept;
  void continue_hand_over() noexcept;
  [[nodiscard]] Socket* find(SocketId id) const noexcept;

  template <class Event>
  void deliver(SocketId id, Event event) noexcept;

  void on_data(SocketId id, ByteView data) noexcept override;
  void on_datagram(SocketId id, const Datagram& datagram) noexcept override;
  void on_read_complete(SocketId id) noexcept override;
  void on_input_end(SocketId id, Errno error) noexcept override;
  void on_accepted(SocketId listener, Descriptor socket, const Address& peer) noexcept override;
  void on_read_error(SocketId id, Errno error) noexcept override;
  void on_connected(SocketId id, Errno error) noexcept override;
  void on_sent(SocketId id, std::size_t count, Errno error) noexcept override;
  void on_ready(SocketId id, Readiness ready) noexcept override;
  void on_released(SocketId id) noexcept override;

  Loop& loop_;
  std::array<Lane, 2> lanes_;
  std::uint8_t active_ = 0;

  std::deque<Socket*> slots_;  // grows without leaving a copy behind
  std::vector<std::uint32_t> free_slots_;
  std::uint32_t last_generation_ = 0;
  std::size_t watched_ = 0;
  std::vector<SocketId> deferred_;
  std::vector<SocketId> running_deferred_;
  std::vector<Duration> costs_;

  std::optional<Promise<void>> switched_;
  std::size_t next_to_release_ = 0;
  std::size_t changing_ = 0;
  Errno refusal_ = 0;
  bool insist_ = false;
};

}  // namespace loopyard::detail
