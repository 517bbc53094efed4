#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <cassert>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include <loopyard/detail/datagram_batch.hpp>
#include <loopyard/detail/slot_table.hpp>
#include <loopyard/system_transport.hpp>

namespace loopyard::detail {

/// Keeps what the kernel wants of each adopted socket, and serves a socket that is known to be ready. A derived class
/// brings the system into line with those wishes once a run, and notes in `Asked` what it has asked of the system.
template <class Asked>
class AdoptingTransport : public SystemTransport {
 public:
  Errno adopt(SocketId id, Descriptor descriptor, SocketRole role) noexcept final {
    if (descriptor < 0 || (role == SocketRole::watched && ::fcntl(descriptor, F_GETFD) < 0)) return EBADF;
    if (role == SocketRole::datagram && !datagrams_) {
      datagrams_.reset(new (std::nothrow) DatagramReceiver);
      if (!datagrams_) return ENOMEM;
    }
    if (!sockets_.reserve(id.slot)) return ENOMEM;
    assert(sockets_[id.slot].descriptor == no_descriptor);
    sockets_[id.slot] = {.descriptor = descriptor, .generation = id.generation, .role = role};
    return 0;
  }

  void connect(SocketId id, const Address& peer) noexcept final {
    Socket& socket = change(id);
    const Errno outcome = start_connect(socket.descriptor, peer);
    socket.connecting = true;
    socket.connect_ended = outcome != EINPROGRESS;
    if (socket.connect_ended) socket.hold(outcome);
  }

  void set_reading(SocketId id, bool reading) noexcept override { change(id).reading = reading; }

  void set_interest(SocketId id, Readiness interest) noexcept final {
    Socket& socket = change(id);
    socket.reading = interest.readable;
    socket.writing = interest.writable;
  }

  SendResult try_send(SocketId id, std::span<const ByteView> pieces) noexcept final {
    return send_pieces(adopted(id).descriptor, pieces);
  }

  SendResult send(SocketId id, std::span<const ByteView> pieces) noexcept override {
    SendResult result = try_send(id, pieces);
    result.in_flight = result.error == 0 && result.count < total_size(pieces);
    if (result.in_flight) change(id).writing = true;
    return result;
  }

  SendResult send_datagrams(SocketId id, std::span<const Datagram> datagrams) noexcept final {
    const SendResult result = send_batches(adopted(id).descriptor, datagrams);
    if (result.in_flight) change(id).writing = true;
    return result;
  }

 protected:
  /// Never moves, and keeps its slot until the end of a run, so a reference outlasts any handler.
  struct Socket {
    Descriptor descriptor = no_descriptor;
    std::uint32_t generation = 0;
    std::uint16_t held_error = 0;  ///< Taken from the system, and not yet reported.
    std::uint16_t port = 0;        ///< A datagram socket's own, once known.
    SocketRole role = SocketRole::stream;
    bool reading : 1 = false;
    bool writing : 1 = false;  ///< Waits for room.
    bool connecting : 1 = false;
    bool connect_ended : 1 = false;  ///< At once, so its outcome is still to be reported.
    bool releasing : 1 = false;
    bool changed : 1 = false;
    bool ipv6 : 1 = false;  ///< Known when `port` is.
    Asked asked{};

    [[nodiscard]] Readiness interest() const noexcept { return {reading && !connecting, writing || connecting}; }
    void hold(Errno error) noexcept { held_error = static_cast<std::uint16_t>(error); }

    /// `error`, or if that is none, the held one. Either way nothing is held afterwards.
    [[nodiscard]] Errno or_held(Errno error) noexcept {
      const Errno held = std::exchange(held_error, std::uint16_t{0});
      return error != 0 ? error : held;
    }
  };
  static_assert(sizeof(Socket) == 16);

  explicit AdoptingTransport(TransportEvents& events) : events_(events) {}

  [[nodiscard]] TransportEvents& events() const noexcept { return events_; }
  [[nodiscard]] SlotTable<Socket>& sockets() noexcept { return sockets_; }

  [[nodiscard]] Socket& adopted(SocketId id) noexcept {
    Socket& socket = sockets_[id.slot];
    assert(socket.descriptor != no_descriptor && socket.generation == id.generation);
    return socket;
  }

  /// The socket, which the next `apply_changes` will visit. Wishes that cancel out before then cost no system call.
  Socket& change(SocketId id) noexcept {
    Socket& socket = adopted(id);
    if (!socket.changed) changed_.push_back(id.slot);
    socket.changed = true;
    return socket;
  }

  /// Calls `apply(id, socket)` for each changed socket, after reporting a connect that ended at once. Returns whether
  /// it reported any. What handlers change meanwhile may wait for the next call, so they cannot keep this one going.
  template <class Apply>
  [[nodiscard]] bool apply_changes(Apply apply) noexcept {
    bool reported = false;
    applying_.swap(changed_);
    for (const std::uint32_t slot : applying_) {
      Socket& socket = sockets_[slot];
      if (!socket.changed) continue;
      const SocketId id{slot, socket.generation};
      if (socket.connect_ended) {
        reported = true;
        end_connect(id, socket, 0);
      }
      socket.changed = false;
      if (socket.connect_ended) {
        change(id);
      } else {
        apply(id, socket);
      }
    }
    applying_.clear();
    return reported;
  }

  /// Drops every wish, as the first step of a release.
  Socket& begin_release(SocketId id) noexcept {
    Socket& socket = adopted(id);
    assert(!socket.releasing);
    socket.reading = socket.writing = socket.connecting = false;
    socket.releasing = true;
    return socket;
  }

  /// The system has let go of the socket, and `report_releases` may say so.
  void end_release(SocketId id) noexcept { released_.push_back(id); }

  [[nodiscard]] bool has_releases() const noexcept { return !released_.empty(); }

  /// The last step of a run. It includes releases that its own handlers make.
  void report_releases() noexcept {
    for (std::size_t next = 0; next < released_.size();) {
      const SocketId id = released_[next++];
      Socket& socket = adopted(id);
      if (socket.connect_ended) end_connect(id, socket, 0);
      socket = {};
      events_.on_released(id);
    }
    released_.clear();
  }

  /// Does what is still wanted of a socket that is `ready`. Returns what `read` did.
  bool serve(SocketId id, Socket& socket, Readiness ready) noexcept {
    if (socket.role == SocketRole::watched) {
      ready = {ready.readable && socket.reading, ready.writable && socket.writing};
      if (ready != Readiness{}) events_.on_ready(id, ready);
      return false;
    }
    if (ready.writable && socket.connecting && !socket.connect_ended) {
      end_connect(id, socket, take_error(socket.descriptor));
    }
    if (ready.writable && socket.writing) end_wait_for_room(id, 0);
    return ready.readable && read(id, socket);
  }

  /// Reads one burst, if that is wanted. Returns true if it took all there was, and reading is still on.
  bool read(SocketId id, Socket& socket) noexcept {
    if (!socket.interest().readable) return false;
    const bool drained = socket.role == SocketRole::stream     ? read_stream(id, socket)
                         : socket.role == SocketRole::listener ? accept_connections(id, socket)
                                                               : read_datagrams(id, socket);
    return drained && socket.reading;
  }

  /// What the last `read` of a stream took.
  [[nodiscard]] std::size_t last_burst_bytes() const noexcept { return last_burst_bytes_; }

  /// The system will not watch the socket: ends all that was wanted of it with `error`.
  void fail(SocketId id, Socket& socket, Errno error) noexcept {
    change(id);  // What is still wanted afterwards is tried again.
    if (socket.role == SocketRole::watched) {
      serve(id, socket, {true, true});
      return;
    }
    if (socket.connecting) return end_connect(id, socket, error);
    if (socket.writing) end_wait_for_room(id, error);
    if (!socket.reading) return;
    if (socket.role == SocketRole::stream) return end_input(id, error);
    events_.on_read_error(id, error);
  }

  void end_input(SocketId id, Errno error) noexcept {
    change(id).reading = false;
    events_.on_input_end(id, error);
  }

 private:
  static constexpr std::size_t buffer_size = 256 * 1024;  // So large that most messages are one short read.
  static constexpr int max_reads = 4;
  static constexpr int max_accepts = 16;
  static constexpr std::size_t max_datagrams = 64;

  void end_connect(SocketId id, Socket& socket, Errno error) noexcept {
    change(id);
    socket.connecting = socket.connect_ended = false;
    events_.on_connected(id, socket.or_held(error));
  }

  void end_wait_for_room(SocketId id, Errno error) noexcept {
    change(id).writing = false;
    events_.on_sent(id, 0, error);
  }

  /// A short read ends the burst: another would almost surely find nothing, and the next run sees what it would find.
  bool read_stream(SocketId id, Socket& socket) noexcept {
    int reads = 0;
    ssize_t size = 0;
    Errno error = 0;
    last_burst_bytes_ = 0;
    do {
      size = ::recv(socket.descriptor, buffer_.get(), buffer_size, 0);
      error = error_of(size);
      if (size <= 0) break;
      ++reads;
      last_burst_bytes_ += static_cast<std::size_t>(size);
      events_.on_data(id, {buffer_.get(), static_cast<std::size_t>(size)});
    } while (size == buffer_size && reads < max_reads && socket.reading);
    if (reads > 0) events_.on_read_complete(id);
    if (size <= 0 && !is_transient(error)) end_input(id, socket.or_held(error));
    return size != buffer_size;
  }

  /// Asks before each further accept, because Linux builds and destroys a whole socket for one that finds nothing.
  bool accept_connections(SocketId id, Socket& socket) noexcept {
    for (int accepts = 0; accepts < max_accepts && socket.reading; ++accepts) {
      if (accepts > 0 && !is_readable(socket.descriptor)) return true;
      Descriptor accepted = no_descriptor;
      SystemAddress peer;
      const Errno error = accept_socket(socket.descriptor, accepted, peer);
      if (error == 0) {
        events_.on_accepted(id, accepted, peer.to_address());
      } else if (!is_missed_accept(error)) {
        events_.on_read_error(id, error);
        break;
      }
    }
    return false;
  }

  bool read_datagrams(SocketId id, Socket& socket) noexcept {
    Datagram datagram{.local = own_address(socket)};
    std::size_t total = 0;
    std::size_t count = 0;
    Errno error = 0;
    do {
      error = datagrams_->receive(socket.descriptor, count);
      for (std::size_t index = 0; index < count; ++index) {
        datagrams_->describe(index, datagram);
        events_.on_datagram(id, datagram);
      }
      total += count;
    } while (count == datagram_batch_size && total < max_datagrams && socket.reading);
    if (total > 0) events_.on_read_complete(id);
    error = socket.or_held(is_transient(error) ? 0 : error);
    if (error != 0) events_.on_read_error(id, error);
    return count < datagram_batch_size;
  }

  /// Right in family and port. Each IP datagram brings its own host.
  static Address own_address(Socket& socket) noexcept {
    if (socket.port != 0) return {.family = socket.ipv6 ? Family::ipv6 : Family::ipv4, .port = socket.port};
    const Address address = bound_address(socket.descriptor);
    socket.port = address.port;
    socket.ipv6 = address.family == Family::ipv6;
    return address;
  }

  TransportEvents& events_;
  std::size_t last_burst_bytes_ = 0;
  SlotTable<Socket> sockets_;
  std::vector<std::uint32_t> changed_;
  std::vector<std::uint32_t> applying_;
  std::vector<SocketId> released_;
  std::unique_ptr<std::byte[]> buffer_ = std::make_unique_for_overwrite<std::byte[]>(buffer_size);
  std::unique_ptr<DatagramReceiver> datagrams_;
};

}  // namespace loopyard::detail
