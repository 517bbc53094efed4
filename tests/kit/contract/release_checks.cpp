// Releasing a socket in every state, and adopting it in a second transport.

#include <algorithm>
#include <cerrno>

#include "rig.hpp"

namespace loopyard::contract {

namespace {

/// Runs `scene` with the release coming 0, 1 and 2 turns after the work that it races.
void at_each_moment(Rig& rig, const std::function<void(const std::function<void(Socket&)>& hand_over)>& scene) {
  for (int turns = 0; turns < 3; ++turns) {
    scene([&](Socket& socket) {
      for (int turn = 0; turn < turns; ++turn) rig.turn();
      rig.hand_over(socket);
    });
  }
}

void a_released_stream_stays_open_and_is_left_alone(Rig& rig) {
  const auto [client, server] = rig.pair();
  client.read();
  server.read();
  rig.settle();
  rig.release(server);
  client.write("kept for the next transport");
  rig.expect_idle();
  expect(!client.input_end, "a release to leave the socket open");
  expect_success(rig.other_station(client).adopt(server), "adopt");
  rig.deliver(client, server);
}

void hand_overs_lose_nothing_of_bytes_flowing_both_ways(Rig& rig) {
  for (const Family family : {Family::ipv4, Family::unix_domain}) {
    const auto [client, server] = rig.pair(family);
    client.read();
    server.read();
    for (std::size_t round = 0; round < 24; ++round) {
      for (Socket* end : {&client, &server}) end->write(numbered_bytes(1 + round * round * 400, end->output.size()));
      if (round % 3 == 0) rig.turn();
      rig.hand_over(round % 2 == 0 ? client : server);
    }
    rig.deliver(client, server);
    rig.deliver(server, client);
  }
}

void a_blocked_send_is_handed_over_with_its_part_counted(Rig& rig) {
  const auto [client, server] = rig.pair();
  rig.block(client);
  rig.hand_over(client);
  rig.settle();
  expect(client.in_flight, "the send to block again");
  server.read();
  while (client.sent < client.output.size() && client.send_error == 0 && client.hand_overs < 200) rig.hand_over(client);
  rig.deliver(client, server);
}

void a_paused_stream_is_handed_over_with_its_unread_bytes(Rig& rig) {
  at_each_moment(rig, [&](const auto& hand_over) {
    const auto [client, server] = rig.pair();
    server.read();
    rig.turn();
    client.write(numbered_bytes(8 * Rig::small_buffer));
    server.read(false);
    hand_over(server);
    rig.deliver(client, server);
  });
}

void an_end_of_input_survives_a_hand_over(Rig& rig) {
  for (const Errno error : {0, ECONNRESET}) {
    at_each_moment(rig, [&](const auto& hand_over) {
      const Pair pair = rig.pair();
      pair.server.read();
      rig.release(pair.client);
      rig.close(pair.client, error == 0 ? Closing::normal : Closing::reset);
      hand_over(pair.server);
      rig.until("one of the transports to report the end", [&] { return pair.server.input_end.has_value(); });
      expect_error(*pair.server.input_end, error, "the end of input");
    });
  }
}

void a_connect_survives_a_hand_over(Rig& rig) {
  for (const Family family : {Family::ipv4, Family::unix_domain}) {
    Socket& listener = rig.listener(family);
    at_each_moment(rig, [&](const auto& hand_over) {
      Socket& client = rig.start_connect(rig.address_of(listener));
      hand_over(client);
      rig.until("one of the transports to report the connect", [&] { return client.connected.has_value(); });
      expect_success(*client.connected, "connect");
      client.write("connected once");
      rig.deliver(client, rig.accept(listener));
    });
    rig.settle();
    expect(listener.accepted.empty(), "a hand-over not to connect a second time");
  }
}

void a_refusal_survives_a_hand_over(Rig& rig) {
  const Address closed = rig.refusing_address();
  at_each_moment(rig, [&](const auto& hand_over) {
    Socket& client = rig.start_connect(closed);
    hand_over(client);
    rig.until("one of the transports to report the connect", [&] { return client.connected.has_value(); });
    expect_error(*client.connected, ECONNREFUSED, "a connect to a closed port");
  });
}

void a_connect_that_hangs_can_be_released(Rig& rig) {
  Socket& listener = rig.listener();
  expect_success(rig.transport().listen(listener.descriptor, 1), "listen");
  for (int count = 0; count < 16; ++count) {
    Socket& client = rig.start_connect(rig.address_of(listener));
    rig.settle();
    if (client.connected) continue;
    rig.hand_over(client);
    rig.hand_over(client);
    rig.expect_idle();
    expect(client.connected.value_or(0) == 0, "a connect that is under way not to fail for being handed over");
    return rig.close(client);
  }
  throw NotApplicable("a full backlog does not hold a connect up here");
}

void a_listener_is_handed_over_in_a_burst_of_connections(Rig& rig) {
  Socket& listener = rig.listener();
  listener.read();
  std::size_t connects = 0;
  at_each_moment(rig, [&](const auto& hand_over) {
    for (int count = 0; count < 30; ++count, ++connects) rig.start_connect(rig.address_of(listener));
    hand_over(listener);
  });
  rig.until("every connection to be accepted", [&] { return listener.accepted.size() >= connects; });
  rig.settle();
  expect(listener.accepted.size() == connects, "no connection to be accepted twice");
}

void a_datagram_socket_is_handed_over_with_its_queue(Rig& rig) {
  Socket& from = rig.open(SocketRole::datagram);
  Socket& to = rig.bound(SocketRole::datagram, rig.loopback());
  to.read();
  std::string sent;
  at_each_moment(rig, [&](const auto& hand_over) {
    for (int count = 0; count < 30; ++count) {
      const std::string bytes = numbered_bytes(8, sent.size());
      sent += bytes;
      from.send_datagrams(std::array{Datagram{bytes, rig.address_of(to)}});
    }
    hand_over(to);
  });
  rig.until("every datagram to arrive", [&] { return to.datagrams.size() >= sent.size() / 8; });
  std::string arrived;
  for (const Datagram::Owned& datagram : to.datagrams) arrived += datagram.data.text();
  expect(arrived == sent, "each datagram once and in order");
}

void a_socket_is_released_from_its_own_events(Rig& rig) {
  const auto [client, server] = rig.pair();
  for (Socket* end : {&client, &server}) {
    end->on_event = [&rig, end] {
      if (end->is_served() && end->hand_overs < 40) end->release(&rig.other_station(*end));
    };
  }
  client.write(numbered_bytes(16 * Rig::small_buffer));
  rig.deliver(client, server);
  expect(client.hand_overs > 0 && server.hand_overs > 0, "both ends to have been handed over");
}

void a_handler_releases_and_adopts_other_sockets(Rig& rig) {
  // Each has input waiting. The first to hear of it releases the rest, and makes the transport's tables grow.
  const std::array pairs{rig.pair(), rig.pair(), rig.pair(), rig.pair()};
  std::vector<Socket*> newcomers;
  for (int count = 0; count < 100; ++count) {
    Descriptor descriptor = no_descriptor;
    expect_success(rig.transport().open(Family::ipv4, SocketRole::datagram, descriptor), "open");
    newcomers.push_back(&rig.own(descriptor, SocketRole::datagram));
  }
  for (const Pair& pair : pairs) pair.client.write(numbered_bytes(1000));
  rig.settle();
  for (const Pair& pair : pairs) {
    pair.server.read();
    pair.server.on_event = [&, first = &pair] {
      if (newcomers.empty()) return;
      for (Socket* socket : std::exchange(newcomers, {})) {
        rig.station().rule(rig.station().adopt(*socket) == 0, "adopt to work inside an event");
      }
      for (const Pair& other : pairs) {
        if (&other != first) other.server.release(&rig.other_station(other.server));
      }
    };
  }
  for (const Pair& pair : pairs) rig.deliver(pair.client, pair.server);
  rig.until("the other three to be handed over",
            [&] { return std::ranges::count(pairs, 1U, [](const Pair& p) { return p.server.hand_overs; }) == 3; });
}

void an_event_for_a_closed_socket_never_reaches_its_successor(Rig& rig) {
  for (int round = 0; round < 3; ++round) {
    const auto [client, server] = rig.pair();
    server.read();
    for (int turn = 0; turn < round; ++turn) rig.turn();
    client.write("for the old socket");
    const SocketId old = server.id;
    rig.close(server);
    Socket& successor = rig.bound(SocketRole::datagram, rig.loopback());
    expect(successor.id.slot == old.slot, "the check to use the slot again");
    successor.read();
    rig.settle();
    expect(successor.events == 0, "no events for a new socket in an old one's slot and descriptor");
  }
}

}  // namespace

TransportChecks release_checks() {
  return {
      LOOPYARD_CHECK(a_released_stream_stays_open_and_is_left_alone),
      LOOPYARD_CHECK(hand_overs_lose_nothing_of_bytes_flowing_both_ways),
      LOOPYARD_CHECK(a_blocked_send_is_handed_over_with_its_part_counted),
      LOOPYARD_CHECK(a_paused_stream_is_handed_over_with_its_unread_bytes),
      LOOPYARD_CHECK(an_end_of_input_survives_a_hand_over),
      LOOPYARD_CHECK(a_connect_survives_a_hand_over),
      LOOPYARD_CHECK(a_refusal_survives_a_hand_over),
      LOOPYARD_CHECK(a_connect_that_hangs_can_be_released),
      LOOPYARD_CHECK(a_listener_is_handed_over_in_a_burst_of_connections),
      LOOPYARD_CHECK(a_datagram_socket_is_handed_over_with_its_queue),
      LOOPYARD_CHECK(a_socket_is_released_from_its_own_events),
      LOOPYARD_CHECK(a_handler_releases_and_adopts_other_sockets),
      LOOPYARD_CHECK(an_event_for_a_closed_socket_never_reaches_its_successor),
  };
}

}  // namespace loopyard::contract
