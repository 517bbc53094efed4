#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <chrono>

#include "support.hpp"

namespace loopyard::contract::os {
namespace {

using namespace std::chrono_literals;

class SystemTransports : public ::testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, SystemTransports, ::testing::Values("epoll", "poll", "kqueue", "io_uring"),
                         [](const auto& test) { return test.param; });

TEST_P(SystemTransports, MoreReadyDescriptorsThanFitInARunTakeTurns) {
  with_rig(GetParam(), "{}", [](Rig& rig, TransportProvider&) {
    const Socket& always_writable = direct_pair(rig).client;
    std::vector<Socket*> watches;
    while (watches.size() < 600) {
      watches.push_back(&rig.adopt(::dup(always_writable.descriptor), SocketRole::watched));
      watches.back()->watch({.writable = true});
    }
    for (int run = 0; run < 5; ++run) rig.station().run({});
    EXPECT_EQ(std::ranges::count(watches, 0U, &Socket::events), 0);
  });
}

TEST_P(SystemTransports, AWatchForRoomSleepsThroughThePeersFin) {
  with_rig(GetParam(), "{}", [](Rig& rig, TransportProvider&) {
    const Pair pair = direct_pair(rig);
    pair.server.read(false);
    const std::string bytes(4096, 'x');
    while (::send(pair.client.descriptor, bytes.data(), bytes.size(), 0) > 0) {
    }
    expect_success(rig.transport().shutdown_output(pair.server.descriptor), "shutdown_output");
    Socket& watch = rig.adopt(::dup(pair.client.descriptor), SocketRole::watched);
    watch.watch({.writable = true});
    rig.expect_idle();

    pair.server.read();
    rig.until("room to be reported again and again", [&] { return watch.events >= 3; });
  });
}

TEST_P(SystemTransports, ADescriptorThatCannotBePolledIsAlwaysReady) {
  with_rig(GetParam(), "{}", [](Rig& rig, TransportProvider&) {
    Socket& file = rig.adopt(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC), SocketRole::watched);
    file.watch({.readable = true});
    rig.until("on_ready in several runs", [&] { return file.events >= 3; });
    file.watch({});
    rig.expect_idle();
  });
}

TEST_P(SystemTransports, ADualStackSocketAnswersIpv4FromTheAddressThatWasAsked) {
  with_rig(GetParam(), "{}", [](Rig& rig, TransportProvider&) {
    Address mapped = rig.loopback(Family::ipv6);
    mapped.bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};
    Socket& server = rig.open(SocketRole::datagram, Family::ipv6);
    rig.set_option(server, SocketOption::ipv6_only, 0);
    expect_success(rig.transport().bind(server.descriptor, mapped), "bind");
    Socket& client = rig.bound(SocketRole::datagram, rig.loopback());
    Address asked = rig.loopback();
    asked.port = rig.address_of(server).port;
    server.read();
    client.read();

    for (std::size_t round = 1; round <= 2; ++round) {
      client.send_datagrams(std::array{Datagram{"question", asked}});
      rig.until("the question", [&] { return server.datagrams.size() == round; });
      EXPECT_TRUE(server.datagrams.back().local == rig.address_of(server));
      server.send_datagrams(std::array{Datagram(server.datagrams.back()).reply("answer")});
      rig.until("the answer", [&] { return client.datagrams.size() == round; });
      EXPECT_TRUE(client.datagrams.back().peer == asked);
    }
  });
}

TEST_P(SystemTransports, ATransportWhoseWaitIsDeniedStillHandsOverItsSockets) {
  with_rig_in_child(GetParam(), [](Rig& rig, TransportProvider& provider) {
    Station doomed(provider);
    const std::vector<Pair> pairs = direct_pairs(rig, 2);
    for (const Pair& pair : pairs) pair.server.release(&doomed);
    rig.until("the hand-overs", [&] { return pairs[0].server.hand_overs + pairs[1].server.hand_overs == 2; });
    doomed.run({});
    for (const Pair& pair : pairs) send_directly(pair.client, "unread");

    for (const long call : {SYS_io_uring_enter, SYS_epoll_pwait2, SYS_epoll_pwait, SYS_ppoll}) deny(call, EPERM);
#ifdef SYS_epoll_wait
    deny(SYS_epoll_wait, EPERM);
#endif
    for (const Pair& pair : pairs) {  // One is released before the failure shows, and one after.
      pair.server.release();
      expect_error(doomed.run(1h), EPERM, "run");
      expect(pair.server.station == nullptr, "on_released from a run that failed");
      std::array<char, 16> bytes{};
      expect(::recv(pair.server.descriptor, bytes.data(), bytes.size(), 0) == 6, "the bytes to be left in the socket");
    }
    ::_exit(0);  // The rig cannot finish, since its own stations can no longer wait.
  });
}

TEST(Epoll, WithoutTheExactWaitItRoundsUp) {
  with_rig_in_child("epoll", [](Rig& rig, TransportProvider&) {
    deny(SYS_epoll_pwait2, EPERM);
    for (const Duration wait : {1us, 1200us}) {
      const auto start = std::chrono::steady_clock::now();
      expect_success(rig.station().run(wait), "run");
      expect(std::chrono::steady_clock::now() - start >= wait, "the wait not to end early");
    }
  });
}

TEST(Epoll, SteadyTrafficNeedsNoChangeOfInterest) {
  with_rig_in_child("epoll", [](Rig& rig, TransportProvider&) {
    const Pair pair = rig.pair();
    pair.client.read();
    pair.server.read();
    rig.settle();
    deny(SYS_epoll_ctl, ENOSPC);
    for (int round = 0; round < 20; ++round) {
      pair.server.read(false);
      pair.server.read();
      pair.client.write("ping");
      rig.deliver(pair.client, pair.server);
      pair.server.write("pong");
      rig.deliver(pair.server, pair.client);
    }
  });
}

TEST(Epoll, AChangeOfInterestThatFailsIsThatSocketsError) {
  with_rig_in_child("epoll", [](Rig& rig, TransportProvider&) {
    const Pair pair = rig.pair();
    Socket& listener = rig.listener();
    deny(SYS_epoll_ctl, ENOSPC);
    const Socket& connecting = rig.start_connect(rig.address_of(listener));
    listener.read();
    pair.server.read();
    pair.client.write(numbered_bytes(12 * Rig::small_buffer));
    rig.station().run(1h);

    expect(connecting.connected == ENOSPC, "the connect to fail");
    expect(listener.read_errors == std::vector{ENOSPC}, "the accept to fail");
    expect(pair.server.input_end == ENOSPC, "the input to end with the error");
    expect_error(pair.client.send_error, ENOSPC, "the blocked send");
  });
}

}  // namespace
}  // namespace loopyard::contract::os
