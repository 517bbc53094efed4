#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>

#include "rig.hpp"

namespace loopyard::contract {

namespace {

Socket& receiver(Rig& rig, const Address& address) {
  Socket& socket = rig.bound(SocketRole::datagram, address);
  socket.read();
  return socket;
}

void send_one(Socket& from, const Datagram& datagram) {
  const SendResult result = from.send_datagrams({&datagram, 1});
  expect_success(result.error, "send_datagrams");
  expect(result.count == 1, "an idle socket to send a datagram at once");
}

void await_datagrams(Rig& rig, const Socket& socket, std::size_t count) {
  rig.until("every datagram to arrive", [&] { return socket.datagrams.size() >= count; });
  expect(socket.datagrams.size() == count, "no datagram to arrive twice");
}

void a_batch_keeps_its_boundaries_empty_datagrams_included(Rig& rig) {
  Socket& from = rig.bound(SocketRole::datagram, rig.loopback());
  Socket& to = rig.bound(SocketRole::datagram, rig.loopback());
  const std::string bytes = numbered_bytes(200);
  std::vector<Datagram> batch(100);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    batch[index] = {ByteView(bytes).skip(index).first(index % 10), rig.address_of(to)};
  }
  expect(from.send_datagrams(batch).count == batch.size(), "an idle socket to send a small batch at once");
  rig.expect_idle();
  to.read();
  await_datagrams(rig, to, batch.size());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const Datagram arrived = to.datagrams[index];
    expect(arrived.data == batch[index].data && !arrived.truncated, "each datagram whole and in order");
    expect(arrived.peer == rig.address_of(from), "each datagram to name its sender");
  }
}

void expect_reply_from(Rig& rig, Address asked) {
  Socket& server = receiver(rig, {.family = asked.family});
  Socket& client = receiver(rig, rig.loopback(asked.family));
  asked.port = rig.address_of(server).port;
  send_one(client, {"question", asked});
  await_datagrams(rig, server, 1);
  const Datagram question = server.datagrams[0];
  expect(question.local == asked, "a datagram to carry the address and port that were asked");
  send_one(server, question.reply("answer"));
  await_datagrams(rig, client, 1);
  expect(client.datagrams[0].peer == asked, "the reply to come from the address that was asked");
}

void an_ipv4_reply_comes_from_the_address_that_was_asked(Rig& rig) {
  Address second = rig.loopback();
  second.bytes[3] = 2;
  const bool exists = rig.transport().bind(rig.open(SocketRole::datagram).descriptor, second) == 0;
  expect_reply_from(rig, exists ? second : rig.loopback());
}

void an_ipv6_reply_comes_from_the_address_that_was_asked(Rig& rig) {
  expect_reply_from(rig, rig.loopback(Family::ipv6));
}

void a_large_datagram_is_whole_or_flagged_as_truncated(Rig& rig) {
  Socket& from = rig.open(SocketRole::datagram);
  Socket& to = receiver(rig, rig.loopback());
  rig.set_option(from, SocketOption::send_buffer_bytes, Rig::small_buffer);
  rig.set_option(to, SocketOption::receive_buffer_bytes, Rig::small_buffer);
  const std::string large = numbered_bytes(65'507);
  send_one(from, {large, rig.address_of(to)});
  await_datagrams(rig, to, 1);
  const Datagram arrived = to.datagrams[0];
  expect(large.starts_with(arrived.data.text()), "the datagram's own bytes");
  expect(arrived.truncated == (arrived.data.size() < large.size()), "truncated to say whether bytes are missing");
}

void a_bad_datagram_fails_alone(Rig& rig) {
  Socket& from = rig.open(SocketRole::datagram);
  Socket& to = receiver(rig, rig.loopback());
  const Address address = rig.address_of(to);
  const std::string oversized(70'000, 'x');
  const std::array<Datagram, 3> batch{{{"first", address}, {oversized, address}, {"last", address}}};
  const SendResult result = from.send_datagrams(batch);
  expect(result.count == 1, "the datagram before the bad one to go");
  expect_error(result.error, EMSGSIZE, "an oversized datagram");
  send_one(from, batch[2]);
  await_datagrams(rig, to, 2);
  expect(to.datagrams[1].data.text() == "last", "the socket to go on sending");
}

void a_connected_socket_hears_only_its_peer_and_survives_a_refusal(Rig& rig) {
  // A socket that is connected elsewhere holds its port, and refuses everyone else.
  Socket& peer = receiver(rig, rig.loopback());
  Socket& client = receiver(rig, rig.loopback());
  Socket& stranger = rig.bound(SocketRole::datagram, rig.loopback());
  const auto connect = [&](Socket& from, const Socket& to) {
    from.connected.reset();
    from.connect(rig.address_of(to));
    rig.until("on_connected", [&] { return from.connected.has_value(); });
    expect_success(*from.connected, "connect");
  };
  connect(peer, client);
  connect(stranger, peer);
  stranger.read();
  send_one(stranger, {"refused"});
  rig.until("on_read_error", [&] { return !stranger.read_errors.empty(); });
  expect_error(stranger.read_errors[0], ECONNREFUSED, "a datagram that no socket took");
  send_one(client, {"heard", rig.address_of(peer)});
  await_datagrams(rig, peer, 1);
  expect(peer.datagrams[0].data.text() == "heard", "a connected socket to hear its peer alone");

  connect(stranger, client);
  send_one(client, {"still reading", rig.address_of(stranger)});
  await_datagrams(rig, stranger, 1);
}

void a_full_datagram_socket_says_when_there_is_room(Rig& rig) {
  // UDP on loopback drops rather than fills, so this takes a Unix-domain pair.
  rig.needs_system_sockets();
  std::array<int, 2> ends{};
  expect(::socketpair(AF_UNIX, SOCK_DGRAM, 0, ends.data()) == 0, "a socket pair");
  rig.own(ends[1], SocketRole::datagram);
  expect(::fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0, "a socket that does not block");
  Socket& from = rig.adopt(ends[0], SocketRole::datagram);
  std::string bytes(1000, 'x');
  const std::vector<Datagram> batch(50, Datagram{bytes});
  std::size_t sent = 0;
  while (!from.in_flight) {
    const SendResult result = from.send_datagrams(batch);
    if (result.error == ENOBUFS) throw NotApplicable("this system fails a send to a full datagram socket");
    expect_success(result.error, "send_datagrams");
    sent += result.count;
    expect(sent < 100'000, "a socket that is not read to fill up");
  }
  rig.expect_idle();
  while (::recv(ends[1], bytes.data(), bytes.size(), MSG_DONTWAIT) > 0) --sent;
  expect(sent == 0, "exactly the datagrams that were counted to have gone");
  rig.until("on_sent", [&] { return !from.in_flight; });
  expect_success(from.send_error, "on_sent");
}

}  // namespace

TransportChecks datagram_checks() {
  return {
      LOOPYARD_CHECK(a_batch_keeps_its_boundaries_empty_datagrams_included),
      LOOPYARD_CHECK(an_ipv4_reply_comes_from_the_address_that_was_asked),
      LOOPYARD_CHECK(an_ipv6_reply_comes_from_the_address_that_was_asked),
      LOOPYARD_CHECK(a_large_datagram_is_whole_or_flagged_as_truncated),
      LOOPYARD_CHECK(a_bad_datagram_fails_alone),
      LOOPYARD_CHECK(a_connected_socket_hears_only_its_peer_and_survives_a_refusal),
      LOOPYARD_CHECK(a_full_datagram_socket_says_when_there_is_room),
  };
}

}  // namespace loopyard::contract
