#pragma once

#include <mutex>

#include <loopyard/bootstrap.hpp>

#include "burst.hpp"
#include "support.hpp"

namespace http_tests {

/// A server in a group of its own, and one client of it at a time.
struct Served : loopyard::testing::TransportTest {
  struct Collect final : Handler<ByteView> {
    explicit Collect(Served& its_test) : test(its_test) {}

    void on_read(Context& /*context*/, ByteView data) override {
      const std::lock_guard guard(test.mutex);
      test.heard += data.text();
    }

    Served& test;
  };

  static constexpr int small_buffer = 32 << 10;

  void start(PipelineInitializer pipeline) {
    servers = &add_group("servers");
    server = ServerBootstrap(*servers)
                 .child_pipeline(std::move(pipeline))
                 .option(SocketOption::send_buffer_bytes, small_buffer)
                 .option(SocketOption::receive_buffer_bytes, small_buffer)
                 .bind("127.0.0.1:0")
                 .get();
    connect();
  }

  void connect() {
    client = Bootstrap(group())
                 .pipeline([this](Pipeline& p) { p.emplace_back<Collect>(*this); })
                 .option(SocketOption::send_buffer_bytes, small_buffer)
                 .option(SocketOption::receive_buffer_bytes, small_buffer)
                 .connect(server.local_address())
                 .get();
  }

  /// Takes all that the client has heard, without `Date` lines.
  std::string until_closed() {
    EXPECT_TRUE(run_until([&] { return !client.is_open(); }, 60s));
    const std::lock_guard guard(mutex);
    return without_dates(std::exchange(heard, {}));
  }

  /// Follows `opening` with eight times the engine's limit on bytes.
  void expect_eviction_to_free_at_once(const PipelineInitializer& pipeline, const std::string& opening) {
    constexpr std::ptrdiff_t limit = 1 << 20;
    engine().set_limits({.max_queued_bytes = limit});
    start([](Pipeline& /*pipeline*/) {});
    const Channel victim = Bootstrap(group()).pipeline(pipeline).connect(server.local_address()).get();
    const std::string burst = opening + std::string(8 * limit, 'x');
    EXPECT_LT(victim.loop().submit([&] { return common::heap_kept_of_burst(victim, burst); }).get(), limit);
    EXPECT_EQ(victim.close_reason(), Errc::evicted);
  }

  EventLoopGroup* servers = nullptr;
  Server server;
  Channel client;
  std::mutex mutex;
  std::string heard;
};

}  // namespace http_tests
