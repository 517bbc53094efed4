#include "rig.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <utility>

namespace loopyard::contract {

using namespace std::chrono_literals;

Verdict TransportCheck::run(TransportProvider& provider) const {
  return judge([&] {
    Rig rig(provider);
    body(rig);
    rig.finish();
  });
}

std::span<const TransportCheck> transport_checks() {
  static const TransportChecks all = [] {
    TransportChecks joined;
    for (const auto part : {descriptor_checks, stream_checks, datagram_checks, waiting_checks, release_checks}) {
      std::ranges::copy(part(), std::back_inserter(joined));
    }
    return joined;
  }();
  return all;
}

Rig::Rig(TransportProvider& provider)
    : provider_(provider), simulator_(provider.simulator()), stations_{Station(provider), Station(provider)} {}

Rig::~Rig() {
  static_cast<void>(judge([this] { finish(); }));
  std::error_code ignored;
  if (!directory_.empty()) std::filesystem::remove_all(directory_, ignored);
}

void Rig::finish() {
  for (Socket& socket : sockets_) {
    socket.on_event = nullptr;
    socket.release();
  }
  // Not `until`, which would give up at an earlier violation and leave the transports with sockets.
  const auto adopted = [this] { return std::ranges::any_of(sockets_, [](const Socket& s) { return s.station; }); };
  for (const TimePoint deadline = now() + 5s; adopted() && now() < deadline;) turn(100us);
  expect(!adopted(), "on_released after each release");
  for (Socket& socket : sockets_) {
    for (const auto& accepted : std::exchange(socket.accepted, {})) transport().close(accepted.descriptor, {});
    if (socket.descriptor != no_descriptor) transport().close(std::exchange(socket.descriptor, no_descriptor), {});
  }
  turn();
  expect_no_violation();
}

void Rig::expect_no_violation() const {
  for (const Station& station : stations_) expect(station.violation().empty(), station.violation());
}

TimePoint Rig::now() const noexcept {
  return simulator_ != nullptr ? simulator_->now() : std::chrono::steady_clock::now();
}

bool Rig::turn(Duration max_wait) {
  const auto events = [this] { return stations_[0].events() + stations_[1].events(); };
  const std::size_t before = events();
  if (simulator_ != nullptr) {
    simulator_->step(now() + max_wait * 100);  // virtual time is free, so leave room for latency
  } else {
    stations_[1].run({});
    stations_[0].run(events() == before ? max_wait : Duration{});
  }
  return events() != before;
}

void Rig::until(std::string_view what, const std::function<bool()>& condition) {
  const TimePoint deadline = now() + (simulator_ != nullptr ? 600s : 10s);
  const auto real_deadline = std::chrono::steady_clock::now() + 30s;
  for (expect_no_violation(); !condition(); expect_no_violation()) {
    expect(now() < deadline && std::chrono::steady_clock::now() < real_deadline, what);
    turn(1ms);
  }
}

void Rig::settle() {
  until("events to stop", [this] {
    const TimePoint quiet_until = now() + (simulator_ != nullptr ? 1s : 3ms);
    // Turns count too, since the time can pass while the thread is not running.
    for (int turns = 0; turns < 3 || now() < quiet_until; ++turns) {
      if (turn(1ms)) return false;
    }
    return true;
  });
}

void Rig::expect_idle(Duration max_wait) {
  settle();
  if (simulator_ != nullptr) return expect(!simulator_->step(never), "an idle simulation to have nothing to step");
  // A delayed acknowledgement can still make room for a blocked send, so any one quiet stretch will do.
  int runs = 0;
  until("no events while there is nothing to report", [&] {
    const std::size_t before = station().events();
    runs = 0;
    for (const TimePoint end = now() + 5 * max_wait; now() < end; ++runs) station().run(max_wait);
    return station().events() == before;
  });
  expect(runs <= 8, "run to wait out its time while there is nothing to report, but it spins");
}

void Rig::in_child(void (*body)(Rig& rig)) {
  std::array<int, 2> pipe{};
  expect(::pipe(pipe.data()) == 0, "a pipe for a child process");
  const pid_t child = ::fork();
  if (child == 0) {
    const Verdict verdict = TransportCheck{"", body}.run(provider_);
    const bool told = ::write(pipe[1], verdict.reason.data(), verdict.reason.size()) >= 0;
    ::_exit(static_cast<int>(told ? verdict.outcome : Outcome::failed));
  }
  ::close(pipe[1]);
  int status = -1;
  while (child > 0 && ::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string reason(1024, '\0');
  reason.resize(static_cast<std::size_t>(std::max<ssize_t>(0, ::read(pipe[0], reason.data(), reason.size()))));
  ::close(pipe[0]);
  expect(child > 0, "a child process to start");
  expect(WIFEXITED(status), "the process to survive, but it got signal " + std::to_string(WTERMSIG(status)));
  if (WEXITSTATUS(status) == static_cast<int>(Outcome::skipped)) throw NotApplicable(reason);
  if (WEXITSTATUS(status) != 0) throw std::runtime_error(reason.empty() ? "the child process failed" : reason);
}

Station& Rig::other_station(const Socket& socket) noexcept { return stations_[socket.station == &station() ? 1 : 0]; }

void Rig::needs_system_sockets() const {
  if (!has_system_sockets()) throw NotApplicable("its sockets are not the operating system's");
}

Address Rig::loopback(Family family) {
  Address address{.family = family};
  if (family == Family::ipv4) {
    address.bytes = {127, 0, 0, 1};
  } else if (family == Family::ipv6) {
    address.bytes[15] = 1;
    Descriptor probe = no_descriptor;
    Errno error = transport().open(family, SocketRole::datagram, probe);
    if (error == 0) error = transport().bind(own(probe, SocketRole::datagram).descriptor, address);
    if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) throw NotApplicable("there is no IPv6 loopback here");
  } else {
    if (directory_.empty()) {
      std::string name = "/tmp/loopyard-XXXXXX";  // short, as a socket's path must be
      expect(::mkdtemp(name.data()) != nullptr, "a temporary folder");
      directory_ = name;
    }
    const std::string path = directory_ + "/" + std::to_string(++paths_);
    std::ranges::copy(path, address.bytes.begin());
    address.path_size = static_cast<std::uint8_t>(path.size());
  }
  return address;
}

Address Rig::address_of(const Socket& socket) const {
  Address address;
  expect_success(transport().local_address(socket.descriptor, address), "local_address");
  return address;
}

int Rig::option(const Socket& socket, SocketOption option) const {
  int value = -1;
  expect_success(transport().get_option(socket.descriptor, option, value), "get_option");
  return value;
}

void Rig::set_option(const Socket& socket, SocketOption option, int value) const {
  expect_success(transport().set_option(socket.descriptor, option, value), "set_option");
}

Socket& Rig::own(Descriptor descriptor, SocketRole role) {
  return sockets_.emplace_back(Socket{.descriptor = descriptor, .role = role});
}

Socket& Rig::adopt(Descriptor descriptor, SocketRole role) {
  Socket& socket = own(descriptor, role);
  expect_success(station().adopt(socket), "adopt");
  return socket;
}

Socket& Rig::open(SocketRole role, Family family) {
  Descriptor descriptor = no_descriptor;
  expect_success(transport().open(family, role, descriptor), "open");
  Socket& socket = adopt(descriptor, role);
  if (role != SocketRole::datagram) {
    set_option(socket, SocketOption::send_buffer_bytes, small_buffer);
    set_option(socket, SocketOption::receive_buffer_bytes, small_buffer);
    if (family != Family::unix_domain) set_option(socket, SocketOption::no_delay, 1);
  }
  return socket;
}

Socket& Rig::bound(SocketRole role, const Address& address) {
  Socket& socket = open(role, address.family);
  expect_success(transport().bind(socket.descriptor, address), "bind");
  if (role == SocketRole::listener) expect_success(transport().listen(socket.descriptor, 0), "listen");
  return socket;
}

Socket& Rig::listener(Family family) { return bound(SocketRole::listener, loopback(family)); }

Socket& Rig::start_connect(const Address& peer) {
  Socket& socket = open(SocketRole::stream, peer.family);
  socket.connect(peer);
  return socket;
}

Socket& Rig::accept(Socket& listener) {
  if (!listener.reading) listener.read();
  until("a connection to be accepted", [&] { return !listener.accepted.empty(); });
  const Descriptor descriptor = listener.accepted.front().descriptor;
  listener.accepted.erase(listener.accepted.begin());
  return adopt(descriptor, SocketRole::stream);
}

Pair Rig::pair(Family family) {
  Socket& acceptor = listener(family);
  Socket& client = start_connect(address_of(acceptor));
  Socket& server = accept(acceptor);
  until("on_connected", [&] { return client.connected.has_value(); });
  expect_success(*client.connected, "connect");
  close(acceptor, family == Family::unix_domain ? Closing::unlink : Closing::normal);
  return {client, server};
}

Address Rig::refusing_address() {
  // A client holds a port at which nothing listens. One that is only bound would ignore connects on macOS.
  Socket& client = bound(SocketRole::stream, loopback());
  client.connect(address_of(listener()));
  until("on_connected", [&] { return client.connected.has_value(); });
  return address_of(client);
}

void Rig::block(Socket& sender) {
  sender.write(numbered_bytes(12 * small_buffer, sender.output.size()));
  settle();
  expect(sender.in_flight && sender.sent < sender.output.size(), "a send to a peer that does not read to back up");
}

void Rig::deliver(const Socket& sender, Socket& receiver) {
  if (!receiver.reading && !receiver.input_end) receiver.read();
  until("every byte to be sent and to arrive", [&] {
    expect_success(sender.send_error, "send");
    return sender.sent >= sender.output.size() && receiver.received.size() >= sender.output.size();
  });
  expect(sender.sent == sender.output.size() && receiver.received == sender.output,
         "the bytes to arrive with none lost, repeated or changed");
}

void Rig::release(Socket& socket) {
  socket.release();
  until("on_released", [&] { return socket.station == nullptr; });
}

void Rig::hand_over(Socket& socket) {
  const std::size_t before = socket.hand_overs;
  socket.release(&other_station(socket));
  until("on_released", [&] { return socket.hand_overs > before; });
}

void Rig::close(Socket& socket, Closing how) {
  release(socket);
  transport().close(std::exchange(socket.descriptor, no_descriptor), how);
}

}  // namespace loopyard::contract
