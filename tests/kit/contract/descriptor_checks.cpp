// The calls that a transport answers at once, and its listeners.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "rig.hpp"

namespace loopyard::contract {

namespace {

void expect_prepared(const Socket& socket) {
  expect((::fcntl(socket.descriptor, F_GETFL) & O_NONBLOCK) != 0, "a socket that does not block");
  expect((::fcntl(socket.descriptor, F_GETFD) & FD_CLOEXEC) != 0, "a socket that does not pass to child programs");
}

void sockets_neither_block_nor_pass_to_child_programs(Rig& rig) {
  rig.needs_system_sockets();
  const auto [client, server] = rig.pair();
  for (const Socket* socket : {&client, &server, &rig.listener(), &rig.open(SocketRole::datagram)}) {
    expect_prepared(*socket);
  }
}

void a_socket_of_the_users_is_served_or_refused(Rig& rig) {
  std::array<int, 2> ends{};
  expect(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "a socket pair");
  if (!rig.has_system_sockets()) {
    Socket foreign{.descriptor = ends[0]};
    const Errno prepared = rig.transport().prepare(ends[0]);
    const Errno adopted = rig.station().adopt(foreign);
    if (adopted == 0) rig.release(foreign);
    for (const int end : ends) ::close(end);
    expect_error(prepared, EBADF, "preparing a descriptor of the system's");
    expect_error(adopted, EBADF, "adopting a descriptor of the system's");
    return expect(rig.pair().client.descriptor < no_descriptor, "simulated descriptors to be below no_descriptor");
  }
  for (const int end : ends) expect_success(rig.transport().prepare(end), "prepare");
  Socket& left = rig.adopt(ends[0], SocketRole::stream);
  Socket& right = rig.adopt(ends[1], SocketRole::stream);
  expect_prepared(left);
  left.write("prepared");
  rig.deliver(left, right);
}

void both_ends_agree_on_their_addresses(Rig& rig) {
  Socket& listener = rig.listener();
  const Address listening = rig.address_of(listener);
  expect(listening.port != 0 && listening.bytes == rig.loopback().bytes, "port 0 to become a port on that address");
  Address peer;
  expect_error(rig.transport().peer_address(listener.descriptor, peer), ENOTCONN, "a listener's peer_address");
  Socket& client = rig.start_connect(listening);
  listener.read();
  rig.until("a connection", [&] { return client.connected && !listener.accepted.empty(); });
  expect(listener.accepted[0].peer == rig.address_of(client), "on_accepted to give the client's address");
  Socket& server = rig.accept(listener);
  expect(rig.address_of(server) == listening, "an accepted socket to have its listener's address");
  for (const auto& [near, far] : {std::pair(&client, &server), std::pair(&server, &client)}) {
    expect_success(rig.transport().peer_address(near->descriptor, peer), "peer_address");
    expect(peer == rig.address_of(*far), "peer_address to be the other end's local_address");
  }
}

void options_read_back_as_they_were_set(Rig& rig) {
  using enum SocketOption;
  const Socket& stream = rig.open(SocketRole::stream);
  const Socket& datagram = rig.open(SocketRole::datagram);
  for (const SocketOption flag : {no_delay, keep_alive, reuse_address, reuse_port, broadcast}) {
    const Socket& socket = flag == broadcast ? datagram : stream;
    for (const int value : {1, 0}) {
      rig.set_option(socket, flag, value);
      expect(rig.option(socket, flag) == value, "a switch to read back as the 0 or 1 that it was set to");
    }
  }
  for (const SocketOption number :
       {keep_alive_idle_seconds, keep_alive_interval_seconds, keep_alive_probes, traffic_class}) {
    rig.set_option(stream, number, 16);
    expect(rig.option(stream, number) == 16, "a number to read back as it was set");
  }
  for (const SocketOption buffer : {send_buffer_bytes, receive_buffer_bytes}) {
    rig.set_option(stream, buffer, 20'000);
    const int size = rig.option(stream, buffer);
    expect(size >= 20'000 && size <= 40'000, "a buffer to be as large as was asked, or up to twice that");
  }
}

void an_accepted_socket_has_its_listeners_options(Rig& rig) {
  Socket& listener = rig.listener();
  rig.set_option(listener, SocketOption::keep_alive, 1);
  rig.start_connect(rig.address_of(listener));
  const Socket& server = rig.accept(listener);
  expect(rig.option(server, SocketOption::keep_alive) == 1, "keep_alive to be inherited");
  expect(rig.option(server, SocketOption::no_delay) == 1, "no_delay to be inherited");
}

void an_address_is_in_use_until_its_listener_closes(Rig& rig) {
  for (const Family family : {Family::ipv4, Family::unix_domain}) {
    Socket& first = rig.listener(family);
    const Address address = rig.address_of(first);
    const Socket& rival = rig.open(SocketRole::listener, family);
    expect_error(rig.transport().bind(rival.descriptor, address), EADDRINUSE, "a second bind");
    first.read();
    rig.settle();
    rig.close(first);
    Socket& second = rig.bound(SocketRole::listener, address);
    rig.start_connect(address);
    rig.accept(second);
  }
}

void closing_removes_a_unix_path_only_when_asked(Rig& rig) {
  for (const auto& [how, error] : {std::pair(Closing::normal, ECONNREFUSED), std::pair(Closing::unlink, ENOENT)}) {
    Socket& listener = rig.listener(Family::unix_domain);
    const Address path = rig.address_of(listener);
    rig.close(listener, how);
    const Socket& client = rig.start_connect(path);
    rig.until("on_connected", [&] { return client.connected.has_value(); });
    expect_error(*client.connected, error, "a connect to the closed listener's path");
  }
}

void listeners_share_a_port_with_reuse_port(Rig& rig) {
  Address address = rig.loopback();
  const std::array listeners{&rig.open(SocketRole::listener), &rig.open(SocketRole::listener)};
  for (Socket* listener : listeners) {
    rig.set_option(*listener, SocketOption::reuse_port, 1);
    expect_success(rig.transport().bind(listener->descriptor, address), "bind with reuse_port");
    expect_success(rig.transport().listen(listener->descriptor, 0), "listen");
    address = rig.address_of(*listener);
    listener->read();
  }
  for (int count = 0; count < 16; ++count) rig.start_connect(address);
  rig.until("each connection to reach one listener",
            [&] { return listeners[0]->accepted.size() + listeners[1]->accepted.size() == 16; });
}

void a_listener_keeps_its_backlog_until_it_reads(Rig& rig) {
  Socket& listener = rig.listener();
  for (int count = 0; count < 100; ++count) rig.start_connect(rig.address_of(listener));
  rig.expect_idle();
  listener.read();
  rig.until("the whole backlog to be accepted", [&] { return listener.accepted.size() == 100; });
  listener.read(false);
  rig.settle();
  rig.start_connect(rig.address_of(listener));
  rig.expect_idle();
  expect(listener.accepted.size() == 100, "no accepts once reading is off");
  listener.read();
  rig.until("accepting to resume", [&] { return listener.accepted.size() == 101; });
}

void accepting_survives_the_descriptor_limit(Rig& parent) {
  parent.needs_system_sockets();
  parent.in_child([](Rig& rig) {
    Socket& listener = rig.listener();
    const Address address = rig.address_of(listener);
    const Socket& client = rig.start_connect(address);
    Socket& later = rig.open(SocketRole::stream);
    rig.until("on_connected", [&] { return client.connected.has_value(); });
    const int lowest_free = ::dup(client.descriptor);
    rlimit limit{};
    expect(lowest_free >= 0 && ::getrlimit(RLIMIT_NOFILE, &limit) == 0, "to learn the descriptor limit");
    ::close(lowest_free);
    const rlimit exhausted{static_cast<rlim_t>(lowest_free), limit.rlim_max};
    expect(::setrlimit(RLIMIT_NOFILE, &exhausted) == 0, "to lower the descriptor limit");
    listener.read();
    rig.until("on_read_error", [&] { return !listener.read_errors.empty(); });
    expect_error(listener.read_errors[0], EMFILE, "an accept at the limit");
    expect(::setrlimit(RLIMIT_NOFILE, &limit) == 0, "to restore the descriptor limit");
    later.connect(address);  // some systems drop the connection that they could not accept
    rig.until("accepting to go on unasked", [&] { return !listener.accepted.empty(); });
  });
}

void unacknowledged_bytes_show_a_slow_peers_progress(Rig& rig) {
  const auto unacknowledged = [&](const Socket& s) { return rig.transport().unacknowledged_bytes(s.descriptor); };
  const Pair tcp = rig.pair();
  rig.block(tcp.client);
  expect(unacknowledged(tcp.client) > 0, "a blocked stream to have unacknowledged bytes");
  rig.deliver(tcp.client, tcp.server);
  rig.until("every byte to be acknowledged", [&] { return unacknowledged(tcp.client) == 0; });
  const Pair local = rig.pair(Family::unix_domain);
  rig.block(local.client);
  expect(unacknowledged(local.client) == 0, "a Unix-domain socket to have no unacknowledged bytes");
}

}  // namespace

TransportChecks descriptor_checks() {
  return {
      LOOPYARD_CHECK(sockets_neither_block_nor_pass_to_child_programs),
      LOOPYARD_CHECK(a_socket_of_the_users_is_served_or_refused),
      LOOPYARD_CHECK(both_ends_agree_on_their_addresses),
      LOOPYARD_CHECK(options_read_back_as_they_were_set),
      LOOPYARD_CHECK(an_accepted_socket_has_its_listeners_options),
      LOOPYARD_CHECK(an_address_is_in_use_until_its_listener_closes),
      LOOPYARD_CHECK(closing_removes_a_unix_path_only_when_asked),
      LOOPYARD_CHECK(listeners_share_a_port_with_reuse_port),
      LOOPYARD_CHECK(a_listener_keeps_its_backlog_until_it_reads),
      LOOPYARD_CHECK(accepting_survives_the_descriptor_limit),
      LOOPYARD_CHECK(unacknowledged_bytes_show_a_slow_peers_progress),
  };
}

}  // namespace loopyard::contract
