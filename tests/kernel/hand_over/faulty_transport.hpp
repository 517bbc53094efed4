#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include <loopyard/transport_provider.hpp>

namespace hand_over_tests {

using namespace loopyard;

/// What goes wrong with a real transport. Set the functions before it runs; loops' threads call them.
struct Faults {
  std::shared_ptr<TransportProvider> real;

  /// Instances are numbered from 0, as they are asked for.
  std::function<bool(int instance)> declines = [](int) { return false; };
  std::function<Errno(SocketRole)> adoption_error = [](SocketRole) { return 0; };

  /// Instances below this number never wait, and return `run_error`.
  std::atomic<int> sick_below{0};
  std::atomic<Errno> run_error{0};

  std::atomic<int> asked_for{0};
  std::atomic<int> alive{0};
  std::atomic<int> waits_cut_short{0};
};

class FaultyTransport final : public Transport {
 public:
  FaultyTransport(Faults& faults, int instance, Transport* real) : faults_(faults), instance_(instance), real_(real) {
    ++faults_.alive;
  }
  ~FaultyTransport() override { --faults_.alive; }

  Errno adopt(SocketId id, Descriptor socket, SocketRole role) noexcept override {
    const Errno error = faults_.adoption_error(role);
    return error != 0 ? error : real_->adopt(id, socket, role);
  }

  Errno run(Duration max_wait) noexcept override {
    if (instance_ >= faults_.sick_below) return real_->run(max_wait);
    if (max_wait > Duration::zero()) ++faults_.waits_cut_short;
    const Errno error = real_->run(Duration::zero());
    return error != 0 ? error : faults_.run_error.load();
  }

  Errno open(Family family, SocketRole role, Descriptor& opened) noexcept override {
    return real_->open(family, role, opened);
  }
  Errno prepare(Descriptor socket) noexcept override { return real_->prepare(socket); }
  Errno bind(Descriptor socket, const Address& address) noexcept override { return real_->bind(socket, address); }
  Errno listen(Descriptor socket, int backlog) noexcept override { return real_->listen(socket, backlog); }
  Errno set_option(Descriptor socket, SocketOption option, int value) noexcept override {
    return real_->set_option(socket, option, value);
  }
  Errno get_option(Descriptor socket, SocketOption option, int& value) noexcept override {
    return real_->get_option(socket, option, value);
  }
  Errno local_address(Descriptor socket, Address& out) noexcept override { return real_->local_address(socket, out); }
  Errno peer_address(Descriptor socket, Address& out) noexcept override { return real_->peer_address(socket, out); }
  Errno shutdown_output(Descriptor socket) noexcept override { return real_->shutdown_output(socket); }
  std::size_t unacknowledged_bytes(Descriptor socket) noexcept override { return real_->unacknowledged_bytes(socket); }
  void close(Descriptor socket, Closing how) noexcept override { real_->close(socket, how); }
  void release(SocketId id) noexcept override { real_->release(id); }
  void connect(SocketId id, const Address& peer) noexcept override { real_->connect(id, peer); }
  void set_reading(SocketId id, bool reading) noexcept override { real_->set_reading(id, reading); }
  void set_interest(SocketId id, Readiness interest) noexcept override { real_->set_interest(id, interest); }
  SendResult try_send(SocketId id, std::span<const ByteView> pieces) noexcept override {
    return real_->try_send(id, pieces);
  }
  SendResult send(SocketId id, std::span<const ByteView> pieces) noexcept override { return real_->send(id, pieces); }
  SendResult send_datagrams(SocketId id, std::span<const Datagram> datagrams) noexcept override {
    return real_->send_datagrams(id, datagrams);
  }

 private:
  Faults& faults_;
  const int instance_;
  const std::unique_ptr<Transport> real_;
};

class FaultyProvider final : public TransportProvider {
 public:
  /// The engine constructs a provider itself, so this is how a test reaches it.
  static inline Faults* faults = nullptr;

  [[nodiscard]] Transport* create(const TransportSetup& setup, Reason& reason) noexcept override {
    const int instance = faults->asked_for++;
    if (faults->declines(instance)) {
      reason.set("no more rings");
      return nullptr;
    }
    Transport* const real = faults->real->create(setup, reason);
    return real != nullptr ? make_or_explain<FaultyTransport>(reason, *faults, instance, real) : nullptr;
  }
};

}  // namespace hand_over_tests
