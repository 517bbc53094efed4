#include <loopyard/idle.hpp>

#include "peer.hpp"

namespace framing_test {

using enum Idle::Kind;

struct IdleLog final : EventHandler {
  explicit IdleLog(std::vector<Idle>& into) : events(into) {}
  void on_user_event(Context& /*context*/, const std::any& event) override {
    events.push_back(std::any_cast<Idle>(event));
  }
  std::vector<Idle>& events;
};

struct IdleRig {
  explicit IdleRig(const IdleTimes& times)
      : channel([&](Pipeline& pipeline) {
          pipeline.emplace_back<IdleDetector>(times);
          pipeline.emplace_back<IdleLog>(events);
        }) {}

  std::vector<Idle> wait(Delay delay) {
    channel.advance_time(delay);
    channel.run_pending_tasks();
    return std::exchange(events, {});
  }

  std::vector<Idle> events;
  EmbeddedChannel<> channel;
};

TEST(Idle, RepeatsEachPeriodIsFirstAfterActivityAndClosesNothing) {
  IdleRig rig({.reader = 10s, .writer = -1s});
  EXPECT_THAT(rig.wait(10s - 1ns), IsEmpty());
  EXPECT_THAT(rig.wait(1ns), ElementsAre(Idle{reader, true}));
  EXPECT_THAT(rig.wait(10s), ElementsAre(Idle{reader, false}));
  rig.wait(4s);
  rig.channel.write_inbound("x");
  EXPECT_THAT(rig.wait(9s), IsEmpty());
  rig.channel.write_outbound("writing is not reading");
  EXPECT_THAT(rig.wait(1s), ElementsAre(Idle{reader, true}));
  EXPECT_TRUE(rig.channel.channel().is_active());
}

TEST(Idle, EachKindFollowsItsOwnActivity) {
  IdleRig rig({.writer = 10s, .all = 8s});
  rig.wait(5s);
  rig.channel.write_inbound("x");
  EXPECT_THAT(rig.wait(5s), ElementsAre(Idle{writer, true}));
  rig.channel.write_outbound("x");
  EXPECT_THAT(rig.wait(7s), IsEmpty());
  EXPECT_THAT(rig.wait(1s), ElementsAre(Idle{all, true}));
  EXPECT_THAT(rig.wait(2s), ElementsAre(Idle{writer, true}));
}

TEST(Idle, RunsFromALateAddUntilRemovalWithAFloorOfAMillisecond) {
  IdleRig rig({});
  EXPECT_THAT(rig.wait(1000h), IsEmpty());
  Pipeline& pipeline = rig.channel.channel().pipeline();
  rig.channel.run([&] { pipeline.replace<IdleDetector>(*pipeline.find<IdleDetector>(), IdleTimes{.all = 1ns}); });
  EXPECT_THAT(rig.wait(999us), IsEmpty());
  EXPECT_THAT(rig.wait(1us), ElementsAre(Idle{all, true}));
  rig.channel.run([&] { pipeline.remove(*pipeline.find<IdleDetector>()); });
  EXPECT_THAT(rig.wait(1h), IsEmpty());
}

struct IdleDownload : Simulated {
  IdleDownload() {
    const auto initializer = [this](Pipeline& pipeline) {
      pipeline.emplace_back<IdleDetector>(IdleTimes{.all = 4s});
      pipeline.emplace_back<IdleLog>(events);
      server.attach(pipeline);
    };
    client = &connect(listen(initializer), {.auto_read = false});
    run_for(1ms);
  }

  std::vector<Idle> events;
  Peer server;
  Peer* client = nullptr;
};

TEST_F(IdleDownload, ThatMakesProgressIsNotIdleUntilItStops) {
  server.channel().write(numbered_bytes(4 << 20));
  for (int i = 0; i < 15; ++i) {
    client->channel().read();
    run_for(2s);
  }
  ASSERT_FALSE(server.channel().is_writable());
  EXPECT_THAT(events, IsEmpty());
  run_for(4s);
  EXPECT_THAT(events, ElementsAre(Idle{all, true}));
}

TEST_F(IdleDownload, WritesThatOnlyPileUpAreIdle) {
  server.channel().write(numbered_bytes(1 << 20));
  for (int i = 0; i < 7; ++i) {
    server.channel().write("more");
    run_for(1s);
  }
  EXPECT_THAT(events, ElementsAre(Idle{all, true}));
}

struct SlowDownload : OnTransport {
  std::vector<Idle> events;  ///< On the loop.
  Peer server;
};
LOOPYARD_ON_EVERY_TRANSPORT(SlowDownload);

TEST_P(SlowDownload, IsNotIdleThoughNothingIsWrittenOrBecomesWritable) {
  constexpr auto limit = 600ms;
  const Address address = listen([this, limit](Pipeline& pipeline) {
    pipeline.emplace_back<IdleDetector>(IdleTimes{.writer = limit});
    pipeline.emplace_back<IdleLog>(events);
    server.attach(pipeline);
  });
  const Channel client = connect(address, {.auto_read = false}).channel();
  ASSERT_TRUE(becomes(server.is_active));
  // Both ends share a loop, so a busy machine delays the reader and the detector alike.
  EventLoop& loop = server.channel().loop();
  client.move_to(loop).get();
  const auto idle_events = [this] { return events.size(); };
  const auto download = [&] {
    server.channel().write(std::string(16 << 20, 'x'));
    events.clear();
    const auto reader = loop.schedule_with_fixed_delay([client] { client.read(); }, 0ms, limit / 16);
    return loop.schedule(
        [reader, idle_events] {
          reader.cancel();
          return idle_events();
        },
        2 * limit);
  };

  EXPECT_EQ(loop.submit(download).get().get(), 0U);
  ASSERT_FALSE(server.channel().is_writable()) << "the download was not slow";
  EXPECT_TRUE(run_until([&] { return loop.schedule(idle_events, 10ms).get() != 0; })) << "a stop is idle";
  client.abort();
}

}  // namespace framing_test
