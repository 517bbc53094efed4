#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <loopyard/transport_provider.hpp>

namespace loopyard::contract {

class Station;

/// What the kernel would keep of one socket, and a record of all that was reported about it.
struct Socket {
  struct Accepted {
    Descriptor descriptor;
    Address peer;
  };

  [[nodiscard]] Transport& transport() const;
  [[nodiscard]] bool is_served() const noexcept { return station != nullptr && !releasing; }

  // Each is remembered during a hand-over, and resumed after it.
  void connect(const Address& to);
  void read(bool on = true);
  void watch(Readiness wanted);

  /// Queues `bytes`, and sends until they have gone or there is an error.
  void write(std::string_view bytes);
  void send_queued();
  SendResult send_datagrams(std::span<const Datagram> batch);

  /// Starts a release, after which `to` adopts the socket, if it is given.
  void release(Station* to = nullptr);

  Descriptor descriptor = no_descriptor;
  SocketRole role = SocketRole::stream;
  Station* station = nullptr;
  Station* successor = nullptr;
  SocketId id{};
  bool releasing = false;
  bool reading = false;
  bool has_subscribed = false;  ///< Since its last adoption or end of input.
  Readiness interest{};
  std::optional<Address> connecting{};

  std::string output{};
  std::size_t sent = 0;
  std::string flight{};  ///< The bytes lent to the transport, which are spoilt as soon as it gives them back.
  bool in_flight = false;
  Errno send_error = 0;

  std::string received{};
  std::vector<Datagram::Owned> datagrams{};
  std::vector<Accepted> accepted{};
  std::vector<Errno> read_errors{};
  std::optional<Errno> input_end{};
  std::optional<Errno> connected{};
  Readiness ready{};
  std::size_t burst = 0;
  std::size_t events = 0;
  std::size_t hand_overs = 0;

  /// Runs inside each event but the last, as a handler would. It must not throw.
  std::function<void()> on_event{};
};

/// One transport and its loop. It records events in their sockets, and notes the first that breaks a rule.
class Station final : public TransportEvents, public SteppedLoop {
 public:
  explicit Station(TransportProvider& provider);
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;
  ~Station();

  [[nodiscard]] Transport& transport() const noexcept { return *transport_; }
  [[nodiscard]] const std::string& violation() const noexcept { return violation_; }
  [[nodiscard]] std::size_t events() const noexcept { return events_; }

  /// Takes the slot that was freed last, so that a stale event has the best chance of showing.
  [[nodiscard]] Errno adopt(Socket& socket);
  Errno run(Duration max_wait);
  void rule(bool holds, std::string_view what);

 private:
  struct Slot {
    Socket* socket = nullptr;
    std::uint32_t generation = 0;
  };

  void on_data(SocketId id, ByteView data) noexcept override;
  void on_datagram(SocketId id, const Datagram& datagram) noexcept override;
  void on_read_complete(SocketId id) noexcept override;
  void on_input_end(SocketId id, Errno error) noexcept override;
  void on_accepted(SocketId listener, Descriptor descriptor, const Address& peer) noexcept override;
  void on_read_error(SocketId id, Errno error) noexcept override;
  void on_connected(SocketId id, Errno error) noexcept override;
  void on_sent(SocketId id, std::size_t count, Errno error) noexcept override;
  void on_ready(SocketId id, Readiness ready) noexcept override;
  void on_released(SocketId id) noexcept override;

  [[nodiscard]] TimePoint next_work() noexcept override { return never; }
  void step() noexcept override { run(Duration::zero()); }

  template <class Record>
  void report(SocketId id, const Record& record);
  void leave_simulation() noexcept;

  Simulator* simulator_;
  std::unique_ptr<Transport> transport_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::string violation_;
  std::size_t events_ = 0;
  bool running_ = false;
  bool in_event_ = false;
};

}  // namespace loopyard::contract
