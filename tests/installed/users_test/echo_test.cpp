// A test as a user would write it, with nothing but the installed package.

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include <loopyard/loopyard.hpp>
#include <loopyard/testing/engine_test.hpp>
#include <loopyard/testing/numbered_bytes.hpp>

namespace {

using loopyard::ByteView;
using loopyard::Pipeline;
using loopyard::testing::numbered_bytes;

struct Echo : loopyard::Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

struct Checker : loopyard::Handler<ByteView> {
  explicit Checker(std::atomic<std::size_t>* count) : received(count) {}

  void on_read(Context& /*context*/, ByteView data) override {
    EXPECT_TRUE(data.text() == numbered_bytes(data.size(), *received)) << "at byte " << *received;
    *received += data.size();
  }

  std::atomic<std::size_t>* received;
};

struct EchoServer : loopyard::testing::EngineTest {
  /// Swaps through `transports`, each time just after a write.
  void echo_across(const std::vector<std::string>& transports) {
    const loopyard::Server server = loopyard::ServerBootstrap(group())
                                        .child_pipeline([](Pipeline& pipeline) { pipeline.emplace_back<Echo>(); })
                                        .bind("127.0.0.1:0")
                                        .get();
    const loopyard::Channel client =
        loopyard::Bootstrap(group())
            .pipeline([this](Pipeline& pipeline) { pipeline.emplace_back<Checker>(&received); })
            .connect(server.local_address())
            .get();

    constexpr std::size_t piece = 1 << 20;
    std::size_t sent = 0;
    for (const std::string& name : transports) {
      client.write(numbered_bytes(piece, sent));
      swap_transport(name);
      client.write(numbered_bytes(piece, sent + piece));
      sent += 2 * piece;
      EXPECT_EQ(group().transport_name(), name);
      ASSERT_TRUE(run_until([&] { return received == sent; })) << "on " << name;
    }
  }

  std::atomic<std::size_t> received{0};
};

TEST_F(EchoServer, KeepsItsClientFromTheDefaultTransportToKqueueToPoll) {
  echo_across({loopyard::default_transport, "kqueue", "poll"});
}

TEST_F(EchoServer, RunsOnTheExamplePlugins) {
  engine_options().plugin_paths.insert(engine_options().plugin_paths.end(), {"custom_chooser", "custom_transport"});
  group().swap_chooser({"weighted", R"({"weight": 3})"}).get();
  std::vector<int> turns(group().size());
  for (int turn = 0; turn < 40; ++turn) ++turns[group().next().index()];
  EXPECT_EQ(turns, (std::vector{30, 10}));

  echo_across({"select", loopyard::default_transport});
}

}  // namespace
