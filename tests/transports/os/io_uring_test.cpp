#include <sys/syscall.h>

#include <algorithm>

#include <gmock/gmock.h>

#include <loopyard/engine.hpp>

#include "support.hpp"

namespace loopyard::contract::os {
namespace {

using ::testing::HasSubstr;

std::ptrdiff_t count_served(const std::vector<Pair>& pairs) {
  return std::ranges::count_if(pairs, [](const Pair& pair) { return pair.server.received == pair.client.output; });
}

/// Each round sends to every stream at once, and runs once before it lets the rest be delivered.
void in_rounds(Rig& rig, const std::function<void(std::ptrdiff_t served_in_one_run)>& check_first_round) {
  const std::vector<Pair> pairs = direct_pairs(rig, 60);
  for (std::size_t round = 0; round < 30; ++round) {
    for (const Pair& pair : pairs) send_directly(pair.client, numbered_bytes(100, pair.server.id.slot + round));
    rig.station().run({});
    if (round == 0) check_first_round(count_served(pairs));
    for (const Pair& pair : pairs) rig.deliver(pair.client, pair.server);
  }
  rig.expect_idle();
}

TEST(IoUring, StreamsThatFindNoBufferAreReadAllTheSame) {
  with_rig("io_uring", R"({"buffers": 1})", [](Rig& rig, TransportProvider&) {
    in_rounds(rig, [](std::ptrdiff_t served) { EXPECT_GT(served, 1) << "the one buffer never ran out"; });
  });
}

TEST(IoUring, NothingIsLostWhenTheCompletionQueueOverflows) {
  with_rig("io_uring", R"({"queue_size": 1})", [](Rig& rig, TransportProvider&) {
    in_rounds(rig, [](std::ptrdiff_t served) { EXPECT_LE(served, 8) << "the queue held more than it has room for"; });
  });
}

TEST(IoUring, TheSmallestRingKeepsTheWholeContract) {
  report(judge([] {
    const auto provider = provider_of("io_uring", R"({"queue_size": 1, "buffers": 1})");
    for (const TransportCheck& check : transport_checks()) {
      const Verdict verdict = check.run(*provider);
      EXPECT_NE(verdict.outcome, Outcome::failed) << check.name << ": " << verdict.reason;
    }
  }));
}

TEST(IoUring, MoreGatheredSendsThanHeadersFitInOneTurn) {
  with_rig("io_uring", "{}", [](Rig& rig, TransportProvider&) {
    const std::vector<Pair> pairs = direct_pairs(rig, 150);
    for (const Pair& pair : pairs) pair.server.write(numbered_bytes(50, pair.server.id.slot));
    for (const Pair& pair : pairs) ASSERT_TRUE(pair.server.in_flight) << "the send was not queued";
    for (const Pair& pair : pairs) {
      expect_success(rig.station().adopt(pair.client), "adopt");
      rig.deliver(pair.server, pair.client);
    }
  });
}

TEST(IoUring, AStreamThatHasPausedTakesNothingAfterItsNextPause) {
  with_rig("io_uring", "{}", [](Rig& rig, TransportProvider&) {
    const auto [client, server] = rig.pair();
    server.read();
    rig.settle();
    server.read(false);
    rig.block(client);

    std::size_t reads_while_paused = 0;
    std::size_t seen = 0;
    server.on_event = [&, &paused = server] {
      if (std::exchange(seen, paused.received.size()) < paused.received.size() && !paused.reading) ++reads_while_paused;
      paused.read(false);
    };
    rig.until("every byte", [&from = client, &to = server] {
      to.read();
      return to.received.size() == from.output.size();
    });
    server.on_event = nullptr;
    EXPECT_EQ(reads_while_paused, 0U);
  });
}

TEST(IoUring, ItRefusesOptionsThatMakeNoRing) {
  with_rig("io_uring", "{}", [](Rig&, TransportProvider&) {
    EXPECT_THAT(judge([] { provider_of("io_uring", R"({"buffers": 0})"); }).reason, HasSubstr("from 1 to 32768"));
    EXPECT_THAT(judge([] { provider_of("io_uring", R"({"entries": 8})"); }).reason, HasSubstr("queue_size"));
  });
}

TEST(IoUring, ItDeclinesWithTheCallThatAContainerDenies) {
  for (const auto& [number, name] : {std::pair{SYS_io_uring_setup, "io_uring_setup"},
                                     {SYS_io_uring_register, "io_uring_register"},
                                     {SYS_io_uring_enter, "io_uring_enter"}}) {
    report(judge([call = number, expected = name] {
      const PluginDescriptor& descriptor = plugin("io_uring");
      const auto child = [&] {
        deny(call, EPERM);
        Reason reason;
        const bool usable = descriptor.probe(reason);
        std::fputs(reason.text.data(), stderr);
        ::_exit(usable ? 1 : 0);
      };
      EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), std::string(expected) + " failed: .*seccomp");
    }));
  }
}

TEST(IoUring, ARingThatFailsForALaterLoopLeavesTheOthersServing) {
  with_rig_in_child("io_uring", [](Rig& rig, TransportProvider& provider) {
    const Pair pair = direct_pair(rig);
    deny(SYS_io_uring_setup, ENOMEM);
    const Verdict third = judge([&] { const Station station(provider); });
    expect(third.reason.find("ulimit -l") != std::string::npos, "a refusal with its remedy, not: " + third.reason);
    send_directly(pair.client, "still here");
    rig.deliver(pair.client, pair.server);
  });
}

TEST(IoUring, ASwapWhoseThirdRingIsDeniedChangesNoLoopOrFallsBack) {
  with_rig_in_child("io_uring", [](Rig&, TransportProvider&) {
    Engine engine;
    EventLoopGroup& group = engine.add_group("loops", {.threads = 3, .transport = "epoll"});
    group[2].submit([] { deny(SYS_io_uring_setup, EPERM); }).get();
    const Future<void> strict = group.swap_transport("io_uring");
    strict.wait();
    expect(strict.failure() && strict.failure().message().find("io_uring_setup") != std::string::npos,
           "the swap to fail, naming the call");
    for (const EventLoop& loop : group) expect(loop.stats().hand_overs == 0, "every loop to stay as it was");
    group.swap_transport({"io_uring", "poll"}).get();
    expect(group.transport_name() == "poll", "the whole group to fall back");
  });
}

}  // namespace
}  // namespace loopyard::contract::os
