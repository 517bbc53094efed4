#pragma once

#include <array>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <loopyard/contract.hpp>
#include <loopyard/testing/numbered_bytes.hpp>

#include "expect.hpp"
#include "station.hpp"

namespace loopyard::contract {

using testing::numbered_bytes;

struct Pair {
  Socket& client;
  Socket& server;
};

/// What a transport check works with. Each call throws if the transport fails it or has broken a rule.
class Rig {
 public:
  /// Small enough to fill quickly, and large enough that Linux does not stall on its 64 KiB loopback segments.
  static constexpr int small_buffer = 128 * 1024;

  explicit Rig(TransportProvider& provider);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// The transport that new sockets go to, and its station.
  [[nodiscard]] Transport& transport() const noexcept { return stations_[0].transport(); }
  [[nodiscard]] Station& station() noexcept { return stations_[0]; }
  [[nodiscard]] Station& other_station(const Socket& socket) noexcept;

  [[nodiscard]] bool has_system_sockets() const noexcept { return provider_.capabilities().system_sockets; }
  void needs_system_sockets() const;

  /// Port 0 on the loopback address, or a fresh path. The check does not apply if the machine has no IPv6.
  [[nodiscard]] Address loopback(Family family = Family::ipv4);
  [[nodiscard]] Address address_of(const Socket& socket) const;
  [[nodiscard]] int option(const Socket& socket, SocketOption option) const;
  void set_option(const Socket& socket, SocketOption option, int value) const;

  /// The rig closes every descriptor that these take or make.
  Socket& own(Descriptor descriptor, SocketRole role);
  Socket& adopt(Descriptor descriptor, SocketRole role);
  Socket& open(SocketRole role, Family family = Family::ipv4);
  Socket& bound(SocketRole role, const Address& address);
  Socket& listener(Family family = Family::ipv4);
  Socket& start_connect(const Address& peer);
  Socket& accept(Socket& listener);

  /// Both ends of a connection with small buffers, neither of them reading.
  Pair pair(Family family = Family::ipv4);

  /// An address that refuses connections for as long as the rig lasts.
  [[nodiscard]] Address refusing_address();

  /// Writes more than the buffers hold, and runs until the send is stuck.
  void block(Socket& sender);

  /// Reads until `receiver` has exactly what `sender` was given to write.
  void deliver(const Socket& sender, Socket& receiver);

  void release(Socket& socket);
  void hand_over(Socket& socket);
  void close(Socket& socket, Closing how = Closing::normal);

  /// Runs each transport once, or steps the simulation. Returns whether there were events.
  bool turn(Duration max_wait = {});
  void until(std::string_view what, const std::function<bool()>& condition);

  /// Runs until a few turns in a row have reported nothing.
  void settle();

  /// Expects no events, and that `run` sleeps rather than spins.
  void expect_idle(Duration max_wait = std::chrono::milliseconds(4));

  /// Runs `body` on a new rig in a child process.
  void in_child(void (*body)(Rig& rig));

  /// Releases and closes everything, which is part of every check.
  void finish();

 private:
  void expect_no_violation() const;
  [[nodiscard]] TimePoint now() const noexcept;

  TransportProvider& provider_;
  Simulator* simulator_;
  std::deque<Socket> sockets_;
  std::array<Station, 2> stations_;
  std::string directory_;
  int paths_ = 0;
};

using TransportChecks = std::vector<TransportCheck>;

[[nodiscard]] TransportChecks descriptor_checks();
[[nodiscard]] TransportChecks stream_checks();
[[nodiscard]] TransportChecks datagram_checks();
[[nodiscard]] TransportChecks waiting_checks();
[[nodiscard]] TransportChecks release_checks();

}  // namespace loopyard::contract
