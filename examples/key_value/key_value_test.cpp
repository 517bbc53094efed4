// The real server on every transport, which is swapped under its connections.

#include "key_value.hpp"

#include <mutex>

#include <loopyard/testing.hpp>

using namespace loopyard;

struct KeyValue : loopyard::testing::TransportTest {
  struct Listen final : Handler<ByteView> {
    explicit Listen(KeyValue& its_test) : test(its_test) {}
    void on_read(Context& /*context*/, ByteView data) override {
      const std::lock_guard lock(test.mutex);
      test.heard += data.text();
    }
    KeyValue& test;
  };

  Channel connect() {
    const Server server = key_value::serve(group(), "127.0.0.1:0").get();
    const auto listen = [this](Pipeline& pipeline) { pipeline.emplace_back<Listen>(*this); };
    return Bootstrap(group()).pipeline(listen).connect(server.local_address()).get();
  }

  bool hears(const std::string& text) {
    return run_until([&] {
      const std::lock_guard lock(mutex);
      return heard == text;
    });
  }

  std::mutex mutex;
  std::string heard;
};
LOOPYARD_ON_EVERY_TRANSPORT(KeyValue);

TEST_P(KeyValue, RepliesFromEveryShardKeepTheirOrderAcrossSwaps) {
  const Channel client = connect();
  std::ostringstream wanted;
  for (std::size_t key = 0; key < 20; ++key) {
    const std::string value = loopyard::testing::numbered_bytes(key * 10'000, key);
    std::ostringstream commands;
    commands << "SET " << key << ' ' << value.size() << '\n' << value << "GET " << key << '\n';
    client.write(commands.str());
    wanted << "OK\nVALUE " << value.size() << '\n' << value << '\n';
    if (key % 5 == 4) swap_transport();
  }
  EXPECT_TRUE(hears(wanted.str()));
}

TEST_P(KeyValue, ABadLineIsAnsweredInItsTurnAndALostPlaceCloses) {
  const Channel client = connect();
  client.write("SET pet 3\r\ncat\r\nGET\r\nDEL pet\r\nGET pet\r\nSET pet many\r\nGET pet\r\n");
  EXPECT_TRUE(run_until([&] { return !client.is_open(); }));
  EXPECT_TRUE(hears("OK\nERROR expected SET key size, GET key or DEL key\nOK\nNONE\n"));
}
