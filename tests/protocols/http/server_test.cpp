#include <atomic>

#include "served.hpp"

namespace http_tests {

struct HttpServer : Served {
  std::vector<std::pair<Channel, http::OwnedRequest>> requests;
  std::atomic<std::size_t> count{0};
  std::atomic<std::size_t> most_queued{0};
  std::atomic<bool> was_stopped{false};
};
LOOPYARD_ON_EVERY_TRANSPORT(HttpServer);

TEST_P(HttpServer, FreesAPartialBodyAsSoonAsItsChannelIsEvicted) {
  expect_eviction_to_free_at_once(http::serve([](const http::Request& request) { return request.reply(); }),
                                  post("Content-Length: 16000000\r\n"));
}

TEST_P(HttpServer, AnswersFromAnotherThreadSurviveASwapAndTheClientsHalfClose) {
  start(http::serve([this](Context& context, const http::Request& request) {
    requests.emplace_back(context.channel(), request.to_owned());
    ++count;
  }));
  client.write(get("/a") + get("/b") + get("/c", closing));
  client.shutdown_output();
  ASSERT_TRUE(run_until([&] { return count == 3; }));
  swap_transport();
  for (; !requests.empty(); requests.pop_back()) {
    const auto& [channel, request] = requests.back();
    channel.write(request->reply().body(request->target));
  }
  EXPECT_EQ(until_closed(), ok("/a") + ok("/b") + ok("/c", closing));
}

TEST_P(HttpServer, AStreamedEchoHoldsLittleWhileItsClientDoesNotRead) {
  const std::string body = loopyard::testing::numbered_bytes(8 << 20);
  start(http::serve(
      [this, size = body.size()](Context& context, const http::Request& request) {
        if (request.part == http::Part::head) context.write(request.reply().stream(size));
        if (request.part == http::Part::piece) context.write(request.exchange.piece(request.body));
        if (request.part == http::Part::end) context.write(request.exchange.end());
        most_queued = std::max(most_queued.load(), context.channel().queued_bytes());
        if (!context.is_reading()) was_stopped = true;
      },
      {.max_body_bytes = 1, .streams = always}));
  client.pause_reading();
  client.write(post(closing + "Content-Length: " + std::to_string(body.size()) + "\r\n", body));
  ASSERT_TRUE(run_until([&] { return was_stopped.load(); }));
  swap_transport();
  EXPECT_GT(client.queued_bytes(), 0U);
  client.resume_reading();
  EXPECT_TRUE(until_closed() == ok(body, closing));
  EXPECT_LT(most_queued, body.size() / 2);
}

TEST_P(HttpServer, PipelinedDownloadsArePacedByWritability) {
  struct Download final : http::Handler {
    explicit Download(HttpServer& its_test) : test(its_test) {}

    void on_request(Context& context, const http::Request& request) override {
      context.write(request.reply().stream(100 * piece.size()));
      unsent.emplace_back(request.exchange, 100);
      on_writability_changed(context);
    }
    void on_writability_changed(Context& context) override {
      for (auto& [exchange, pieces] : unsent) {
        while (pieces > 0 && http::is_writable(context, exchange)) {
          context.write(exchange.piece(piece));
          if (--pieces == 0) context.write(exchange.end());
          test.most_queued = std::max(test.most_queued.load(), context.channel().queued_bytes());
        }
        if (pieces > 0) test.was_stopped = true;
      }
    }

    HttpServer& test;
    const std::string piece = std::string(10'000, 'x');
    std::vector<std::pair<http::Exchange, int>> unsent;
  };
  start([this](Pipeline& p) {
    p.emplace_back<http::ServerCodec>();
    p.emplace_back<Download>(*this);
  });
  client.pause_reading();
  client.write(get() + get("/", closing));
  ASSERT_TRUE(run_until([&] { return was_stopped.load(); }));
  client.resume_reading();
  const std::string body(1'000'000, 'x');
  EXPECT_TRUE(until_closed() == ok(body) + ok(body, closing));
  EXPECT_LT(most_queued, 300'000U);
}

TEST_P(HttpServer, ADrainFinishesTheRequestThatIsArrivingAndTakesNoMore) {
  struct Witness final : EventHandler {
    explicit Witness(std::atomic<bool>& flag) : seen(flag) {}
    void on_draining(Context& context) override {
      context.fire_draining();
      seen = true;
    }
    std::atomic<bool>& seen;
  };
  start([this](Pipeline& p) {
    p.emplace_back<Witness>(was_stopped);
    mirror()(p);
  });
  client.write(post("Expect: 100-continue\r\nContent-Length: 2\r\n"));
  ASSERT_TRUE(run_until([&] {
    const std::lock_guard guard(mutex);
    return !heard.empty();
  }));
  const Future<void> stopped = servers->shutdown_gracefully(0s, 1min);
  ASSERT_TRUE(run_until([&] { return was_stopped.load(); }));
  client.write("hi" + get());
  EXPECT_EQ(until_closed(), "HTTP/1.1 100 Continue\r\n\r\n" + ok("/hi", closing));
  EXPECT_TRUE(run_until([&] { return stopped.is_done(); }));
}

}  // namespace http_tests
