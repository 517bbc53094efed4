// Connecting, reading, sending and closing.

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "rig.hpp"

namespace loopyard::contract {

namespace {

void expect_input_end(Rig& rig, Socket& socket, Errno error) {
  if (!socket.reading && !socket.input_end) socket.read();
  rig.until("on_input_end", [&] { return socket.input_end.has_value(); });
  expect_error(*socket.input_end, error, "the end of input");
}

void exchange_in_bulk(Rig& rig, Family family) {
  const auto [client, server] = rig.pair(family);
  client.read();
  server.read();
  client.write(numbered_bytes(2'000'003));
  server.write(numbered_bytes(1'000'003, 8'000'000));
  rig.deliver(client, server);
  rig.deliver(server, client);
}

void ipv4_carries_bytes_both_ways(Rig& rig) { exchange_in_bulk(rig, Family::ipv4); }
void ipv6_carries_bytes_both_ways(Rig& rig) { exchange_in_bulk(rig, Family::ipv6); }
void unix_domain_carries_bytes_both_ways(Rig& rig) { exchange_in_bulk(rig, Family::unix_domain); }

void a_refused_connect_is_reported_as_refused(Rig& rig) {
  const Socket& client = rig.start_connect(rig.refusing_address());
  rig.until("on_connected", [&] { return client.connected.has_value(); });
  expect_error(*client.connected, ECONNREFUSED, "a connect to a closed port");
  rig.expect_idle();
}

void a_stream_is_read_only_while_it_subscribes(Rig& rig) {
  const auto [client, server] = rig.pair();
  client.write("before");
  rig.expect_idle();
  rig.deliver(client, server);
  server.read(false);
  rig.settle();
  client.write("during");
  rig.expect_idle();
  expect(server.received == "before", "no bytes that were sent after reading had stopped");
  rig.deliver(client, server);
}

void a_pause_inside_a_burst_holds_the_sender_back(Rig& rig) {
  const Pair pair = rig.pair();
  pair.server.on_event = [&] { pair.server.read(false); };
  pair.server.read();
  rig.block(pair.client);
  expect(!pair.server.received.empty(), "some bytes before the pause");
  pair.server.on_event = nullptr;
  rig.deliver(pair.client, pair.server);
}

void a_quick_pause_and_resume_keeps_reading(Rig& rig) {
  const auto [client, server] = rig.pair();
  for (int round = 0; round < 24; ++round) {
    for (int toggle = 0; toggle <= round % 3; ++toggle) {
      server.read(false);
      if (round % 2 == 0) rig.turn();
      server.read(true);
    }
    if (round % 4 < 2) rig.turn();
    client.write(numbered_bytes(100, client.output.size()));
    rig.deliver(client, server);
  }
}

void try_send_borrows_its_bytes_and_leaves_nothing_in_flight(Rig& rig) {
  const auto [client, server] = rig.pair();
  for (std::size_t taken = 1; taken != 0;) {
    std::string bytes = numbered_bytes(100'000, client.sent);
    const SendResult result = client.transport().try_send(client.id, std::array{ByteView(bytes)});
    expect(result.error == 0 && !result.in_flight, "try_send to take what fits, with no error and nothing in flight");
    taken = result.count;
    client.output.append(bytes, 0, taken);
    client.sent += taken;
    std::ranges::fill(bytes, '!');
    expect(client.sent < 64 * Rig::small_buffer, "a socket that is not read to fill up");
  }
  expect(client.sent > 0, "an empty socket to take some bytes");
  rig.deliver(client, server);
}

void a_gathered_send_takes_the_most_pieces_in_order(Rig& rig) {
  const auto [client, server] = rig.pair();
  client.output = numbered_bytes(max_send_pieces * 9);
  std::vector<ByteView> pieces;
  for (ByteView rest = client.output; !rest.empty(); rest = rest.skip(9)) pieces.push_back(rest.first(9));
  const SendResult result = client.transport().try_send(client.id, pieces);
  expect(result.error == 0 && result.count > 0, "an empty socket to take max_send_pieces pieces");
  client.sent = result.count;
  client.send_queued();
  rig.deliver(client, server);
}

void a_blocked_send_sleeps_until_the_peer_reads(Rig& rig) {
  const auto [client, server] = rig.pair();
  rig.block(client);
  rig.expect_idle();
  rig.deliver(client, server);
  rig.expect_idle();
}

void a_half_close_follows_the_last_byte_and_leaves_the_reply_open(Rig& rig) {
  for (const Family family : {Family::ipv4, Family::unix_domain}) {
    const Pair pair = rig.pair(family);
    pair.client.write(numbered_bytes(3000));
    rig.until("the send to end", [&] { return !pair.client.in_flight; });
    expect_success(rig.transport().shutdown_output(pair.client.descriptor), "shutdown_output");
    expect_input_end(rig, pair.server, 0);
    rig.deliver(pair.client, pair.server);
    rig.block(pair.server);
    rig.expect_idle();
    rig.deliver(pair.server, pair.client);
  }
}

void a_hang_up_is_reported_after_the_last_byte(Rig& rig) {
  for (const Family family : {Family::ipv4, Family::unix_domain}) {
    const Pair pair = rig.pair(family);
    expect_success(rig.transport().shutdown_output(pair.server.descriptor), "shutdown_output");
    pair.client.write(numbered_bytes(Rig::small_buffer * 3 / 4));
    rig.until("the send to end", [&] { return !pair.client.in_flight; });
    rig.close(pair.client);
    rig.expect_idle();
    expect_input_end(rig, pair.server, 0);
    rig.deliver(pair.client, pair.server);
    rig.expect_idle();
  }
}

void closing_a_reading_stream_reaches_the_peer(Rig& rig) {
  for (const auto& [how, error] : {std::pair(Closing::normal, 0), std::pair(Closing::reset, ECONNRESET)}) {
    const auto [client, server] = rig.pair();
    client.read();
    server.read();
    rig.settle();
    rig.close(client, how);
    expect_input_end(rig, server, error);
    rig.expect_idle();
  }
}

void closing_with_unread_input_resets_the_peer(Rig& rig) {
  const auto [client, server] = rig.pair();
  client.write("never read");
  rig.settle();
  rig.close(server);
  expect_input_end(rig, client, ECONNRESET);
}

void a_paused_stream_that_is_reset_does_not_spin(Rig& rig) {
  const auto [client, server] = rig.pair();
  client.write("x");
  rig.deliver(client, server);
  server.read(false);
  rig.settle();
  rig.close(client, Closing::reset);
  rig.expect_idle();
  expect_input_end(rig, server, ECONNRESET);
}

void a_reset_fails_a_blocked_send(Rig& rig) {
  const Pair pair = rig.pair();
  rig.block(pair.client);
  rig.close(pair.server, Closing::reset);
  rig.until("the send to fail", [&] { return pair.client.send_error != 0; });
  rig.expect_idle();
}

void send_to_closed_peers(Rig& rig) {
  for (const Family family : {Family::ipv4, Family::unix_domain}) {
    const Pair pair = rig.pair(family);
    Socket& client = pair.client;
    rig.close(pair.server);
    rig.until("a send to a closed peer to fail", [&] {
      client.write("x");
      return client.send_error != 0;
    });
    expect_error(client.transport().try_send(client.id, std::array{ByteView("x")}).error, EPIPE, "a further try_send");
  }
}

void a_send_to_a_closed_peer_fails_without_a_signal(Rig& parent) {
  if (!parent.has_system_sockets()) return send_to_closed_peers(parent);
  parent.in_child([](Rig& rig) {
    expect(std::signal(SIGPIPE, SIG_DFL) != SIG_ERR, "to restore SIGPIPE");
    send_to_closed_peers(rig);
  });
}

void many_streams_are_read_at_once(Rig& rig) {
  Socket& listener = rig.listener();
  std::vector<Pair> pairs;
  for (std::size_t count = 0; count < 300; ++count) {
    Socket& client = rig.start_connect(rig.address_of(listener));
    pairs.push_back({client, rig.accept(listener)});
    rig.until("on_connected", [&] { return client.connected.has_value(); });
  }
  for (const Pair& pair : pairs) pair.client.write(numbered_bytes(40'000, pair.client.id.slot * 40'000));
  rig.settle();
  for (const Pair& pair : pairs) pair.server.read();
  for (const Pair& pair : pairs) rig.deliver(pair.client, pair.server);
}

void an_endless_stream_starves_neither_run_nor_its_neighbour(Rig& rig) {
  const Pair flood = rig.pair();
  const Pair quiet = rig.pair();
  const std::string refill(64 * 1024, 'x');
  constexpr std::size_t endless = 64 * 1024 * 1024;
  std::size_t flooded = 0;
  flood.server.on_event = [&] {
    flooded += std::exchange(flood.server.received, {}).size();
    if (flooded < endless) flood.client.transport().try_send(flood.client.id, std::array{ByteView(refill)});
  };
  flood.server.read();
  flood.server.on_event();
  rig.until("the flood to begin", [&] { return flooded > 0; });
  quiet.client.write("heard");
  rig.deliver(quiet.client, quiet.server);
  expect(flooded < endless, "run to return, and to serve other sockets, while one has input without end");
}

}  // namespace

TransportChecks stream_checks() {
  return {
      LOOPYARD_CHECK(ipv4_carries_bytes_both_ways),
      LOOPYARD_CHECK(ipv6_carries_bytes_both_ways),
      LOOPYARD_CHECK(unix_domain_carries_bytes_both_ways),
      LOOPYARD_CHECK(a_refused_connect_is_reported_as_refused),
      LOOPYARD_CHECK(a_stream_is_read_only_while_it_subscribes),
      LOOPYARD_CHECK(a_pause_inside_a_burst_holds_the_sender_back),
      LOOPYARD_CHECK(a_quick_pause_and_resume_keeps_reading),
      LOOPYARD_CHECK(try_send_borrows_its_bytes_and_leaves_nothing_in_flight),
      LOOPYARD_CHECK(a_gathered_send_takes_the_most_pieces_in_order),
      LOOPYARD_CHECK(a_blocked_send_sleeps_until_the_peer_reads),
      LOOPYARD_CHECK(a_half_close_follows_the_last_byte_and_leaves_the_reply_open),
      LOOPYARD_CHECK(a_hang_up_is_reported_after_the_last_byte),
      LOOPYARD_CHECK(closing_a_reading_stream_reaches_the_peer),
      LOOPYARD_CHECK(closing_with_unread_input_resets_the_peer),
      LOOPYARD_CHECK(a_paused_stream_that_is_reset_does_not_spin),
      LOOPYARD_CHECK(a_reset_fails_a_blocked_send),
      LOOPYARD_CHECK(a_send_to_a_closed_peer_fails_without_a_signal),
      LOOPYARD_CHECK(many_streams_are_read_at_once),
      LOOPYARD_CHECK(an_endless_stream_starves_neither_run_nor_its_neighbour),
  };
}

}  // namespace loopyard::contract
