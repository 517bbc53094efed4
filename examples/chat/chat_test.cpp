// The real server on a simulated network, where ten minutes take no time and every failure can be replayed.

#include "chat.hpp"

#include <deque>

#include <loopyard/testing.hpp>

using namespace loopyard;
using namespace std::chrono_literals;

struct Chat : loopyard::testing::SimulationTest {
  struct Guest {
    Channel channel;
    std::string heard;
  };

  struct Listen final : Handler<ByteView> {
    explicit Listen(Guest& who) : guest(who) {}
    void on_read(Context& /*context*/, ByteView data) override { guest.heard += data.text(); }
    Guest& guest;
  };

  Chat() {
    network().set_faults({.latency = 20ms, .jitter = 10ms, .short_reads = 0.5, .short_writes = 0.5});
    chat::serve(group(), room, "10.0.0.1:7000").get();
  }

  Guest& join(const std::string& name) {
    Guest& guest = guests.emplace_back();
    const auto listen = [&guest](Pipeline& pipeline) { pipeline.emplace_back<Listen>(guest); };
    guest.channel = Bootstrap(group()).pipeline(listen).connect("10.0.0.1:7000").get();
    guest.channel.write(name + "\r\n");
    run_for(1s);
    return guest;
  }

  chat::Room room;
  std::deque<Guest> guests;
};

TEST_F(Chat, EveryoneHearsEachLineThatFits) {
  const Guest& cat = join("cat");
  const Guest& dog = join("dog");
  dog.channel.write(std::string(5000, 'r') + "\nwoof\n");
  run_for(1s);
  EXPECT_EQ(cat.heard, "Your name?\ncat joined\ndog joined\ndog: woof\n");
  EXPECT_EQ(dog.heard, "Your name?\ndog joined\nThat line was too long\ndog: woof\n");
}

TEST_F(Chat, ASilentMemberIsShownOut) {
  const Guest& cat = join("cat");
  const Guest& dog = join("dog");
  run_for(9min);
  dog.channel.write("woof\n");
  run_for(2min);
  EXPECT_FALSE(cat.channel.is_open());
  EXPECT_TRUE(dog.channel.is_open());
  EXPECT_EQ(dog.heard, "Your name?\ndog joined\ndog: woof\ncat left\n");
}
