#include <ctime>

#include "support.hpp"

namespace http_tests {

struct HttpResponses : ::testing::Test {
  http::Exchange ask(const std::string& request = get()) {
    EXPECT_EQ(peer.send(request), "");
    return requests.at(requests.size() - 1)->exchange;
  }

  std::vector<http::OwnedRequest> requests;
  Peer peer{keep_in(requests)};
  const std::string chunked_head = "HTTP/1.1 200 OK\r\n" + chunked + "\r\n";
};

TEST_F(HttpResponses, LeaveInTheOrderOfTheRequestsWhateverTheOrderOfTheirPieces) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::vector<http::Response>> unsent;  // each in reverse
    std::string expected;
    for (const char letter : "abcdefgh"s) {
      const http::Exchange exchange = ask();
      const std::string text(0x2bc, letter);
      if (random() % 2 == 0) {
        unsent.push_back({exchange.reply().body(text)});
        expected += ok(text);
      } else {
        unsent.push_back(
            {exchange.end(), exchange.piece(text), exchange.piece(""), exchange.reply().body("x").stream()});
        expected.append(chunked_head).append("1\r\nx\r\n2bc\r\n").append(text).append("\r\n0\r\n\r\n");
      }
    }
    std::string sent;
    while (!unsent.empty()) {
      const auto one = unsent.begin() + static_cast<int>(random() % unsent.size());
      sent += peer.answer(one->back());
      one->pop_back();
      if (one->empty()) unsent.erase(one);
    }
    ASSERT_EQ(sent, expected) << "seed " << seed;
  }
}

TEST_F(HttpResponses, NothingFollowsOneThatCloses) {
  const http::Exchange first = ask(), second = ask(), third = ask(), fourth = ask();
  const Future<void> held = peer.channel().write_and_flush(third.reply().body("3"));
  EXPECT_EQ(peer.answer(second.reply().body("2").close()), "");
  EXPECT_THROW(peer.answer(fourth.reply()), std::system_error);
  EXPECT_EQ(peer.answer(first.reply().body("1")), ok("1") + ok("2", closing));
  EXPECT_EQ(held.failure().code(), Errc::channel_closed);
  EXPECT_TRUE(peer.is_closed());
}

TEST_F(HttpResponses, HeadAndBodilessStatusesSendNoBody) {
  const std::string head = "HEAD" + get().substr(3);
  EXPECT_EQ(peer.answer(ask(head).reply().body("four")), "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n");
  const http::Exchange streamed = ask(head);
  EXPECT_EQ(peer.answer(streamed.reply().stream()), chunked_head);
  EXPECT_EQ(peer.answer(streamed.piece("x")), "");
  EXPECT_EQ(peer.answer(streamed.end()), "");
  EXPECT_EQ(peer.answer(ask().reply(204).body("x")), "HTTP/1.1 204 No Content\r\n\r\n");
  const http::Exchange hinted = ask();
  EXPECT_THAT(peer.answer(hinted.reply(103).header("Link", "</a>")), EndsWith("\r\nLink: </a>\r\n\r\n"));
  EXPECT_EQ(peer.answer(hinted.reply(304).body("x")), "HTTP/1.1 304 Not Modified\r\n\r\n");
}

TEST_F(HttpResponses, AnOldClientIsKeptOnlyIfItAsksAndIsNeverSentChunks) {
  const std::string keeping = "Connection: keep-alive\r\n";
  EXPECT_EQ(peer.answer(ask("GET / HTTP/1.0\r\n" + keeping + "\r\n").reply()), ok("", keeping));
  const http::Exchange streamed = ask("GET / HTTP/1.0\r\n" + keeping + "\r\n");
  EXPECT_EQ(peer.answer(streamed.reply().stream()), "HTTP/1.1 200 OK\r\n" + closing + "\r\n");
  EXPECT_EQ(peer.answer(streamed.piece("raw")), "raw");
  EXPECT_EQ(peer.answer(streamed.end()), "");
  EXPECT_TRUE(peer.is_closed());

  EXPECT_EQ(Peer(mirror()).send("GET / HTTP/1.0\r\n\r\n" + get()), ok("/", closing));
  EXPECT_EQ(Peer(mirror()).send(get("/", closing) + get()), ok("/", closing));
}

TEST_F(HttpResponses, AHeaderCannotInjectALineOrChangeTheFraming) {
  const http::Exchange exchange = ask();
  for (const std::string& bad : {"a\r\nB: c"s, "a\nb"s, "a\rb"s, "a\0b"s, "\x7f"s}) {
    EXPECT_THROW(exchange.reply().header("A", bad), std::invalid_argument);
    EXPECT_THROW(exchange.reply().header(bad, "a"), std::invalid_argument);
  }
  for (const char* name : {"", "A:", "A b", "content-LENGTH", "Transfer-Encoding", "Connection"}) {
    EXPECT_THROW(exchange.reply().header(name, "1"), std::invalid_argument) << name;
  }
  EXPECT_THROW(static_cast<void>(exchange.reply(1000)), std::invalid_argument);
  EXPECT_THROW(exchange.reply(101).upgrade([](Pipeline&) {}), std::invalid_argument);

  const std::string large(5000, 'v');
  EXPECT_THAT(peer.answer(exchange.reply().header("A", "\xc3\xa9\t1").header("B", large).header("C", "3")),
              HasSubstr("\r\nA: \xc3\xa9\t1\r\nB: " + large + "\r\nC: 3\r\n"));
}

TEST_F(HttpResponses, CarryTheDateUnlessTheyHaveTheirOwn) {
  const std::time_t before = std::time(nullptr);
  peer.write_outbound(ask().reply());
  std::tm utc{};
  ASSERT_NE(::strptime(peer.received_with_dates().c_str(), "HTTP/1.1 200 OK Date: %a, %d %b %Y %T GMT", &utc), nullptr);
  const int weekday = utc.tm_wday;
  EXPECT_GE(::timegm(&utc), before);
  EXPECT_LE(::timegm(&utc), std::time(nullptr));
  EXPECT_EQ(utc.tm_wday, weekday);
  peer.write_outbound(ask().reply(204).header("date", "then"));
  EXPECT_EQ(peer.received_with_dates(), "HTTP/1.1 204 No Content\r\ndate: then\r\n\r\n");
}

TEST_F(HttpResponses, ASecondAnswerOrAWrongLengthNeverReachesTheWire) {
  const http::Exchange first = ask(), second = ask();
  EXPECT_THROW(peer.answer(first.piece("x")), Error);
  EXPECT_EQ(peer.answer(first.reply()), ok(""));
  EXPECT_THROW(peer.answer(first.reply()), Error);
  EXPECT_THAT(peer.answer(second.reply().stream(3).body("ab")), EndsWith("Content-Length: 3\r\n\r\nab"));
  EXPECT_THROW(peer.answer(second.reply()), Error);
  EXPECT_THROW(peer.answer(second.piece("cd")), std::length_error);
  EXPECT_EQ(peer.received(), "");
  EXPECT_TRUE(peer.is_closed());
}

TEST(HttpHandler, OneThatThrowsGivesA500OrCutsItsStreamShort) {
  const auto failing = http::serve([](Context& context, const http::Request& request) {
    if (request.target == "/begun") context.write(request.reply().body("x").stream());
    if (request.target == "/done") context.write(request.reply());
    throw std::runtime_error("broken");
  });
  for (const auto& [target, ending] :
       {std::pair("/", "500 Internal Server Error\r\nContent-Length: 0\r\n" + closing + "\r\n"),
        std::pair("/begun", "\r\n\r\n1\r\nx\r\n"s), std::pair("/done", ok(""))}) {
    Peer peer(failing);
    EXPECT_THROW(peer.send(get(target)), std::runtime_error);
    EXPECT_THAT(peer.received(), EndsWith(ending));
    EXPECT_EQ(peer.is_closed(), target != "/done"s);
  }
}

struct RawEcho final : Handler<ByteView> {
  void on_read(Context& context, ByteView data) override { context.write(data); }
};

TEST_F(HttpResponses, BytesAfterAnUpgradeWaitForTheVerdictAndGoToWhoeverSpeaksNext) {
  const std::string upgrade = get("/", "Connection: Upgrade\r\nUpgrade: raw\r\n");
  const http::Exchange declined = ask(upgrade + get() + upgrade + get("/early"));
  ASSERT_EQ(requests.size(), 1U);
  EXPECT_EQ(peer.answer(declined.reply()), ok(""));
  ASSERT_EQ(requests.size(), 3U);

  EXPECT_EQ(peer.answer(requests[2]->reply(101).upgrade([](Pipeline& p) { p.emplace_back<RawEcho>(); })), "");
  EXPECT_EQ(peer.answer(requests[1]->reply()),
            ok("") + "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n\r\n" + get("/early"));
  EXPECT_EQ(peer.wait(1h), "");
  EXPECT_EQ(peer.send("later"), "later");
}

TEST(HttpHandler, AConnectBecomesATunnel) {
  Peer peer(http::serve([](const http::Request& request) {
    return request.reply().upgrade([](Pipeline& p) { p.emplace_back<RawEcho>(); });
  }));
  EXPECT_EQ(peer.send("CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\nearly"), "HTTP/1.1 200 OK\r\n\r\nearly");
}

TEST(HttpHandler, NothingAfterARefusedConnectIsReadAsARequest) {
  Peer peer(http::serve([](const http::Request& request) { return request.reply(403); }));
  EXPECT_EQ(peer.send("CONNECT h:1 HTTP/1.1\r\nHost: h:1\r\n\r\n" + get()),
            "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n" + closing + "\r\n");
  EXPECT_TRUE(peer.is_closed());
}

TEST_F(HttpResponses, AVerdictOnAnUpgradeLeavesTheProgramsPauseAlone) {
  const http::Exchange declined = ask(get("/", "Connection: Upgrade\r\nUpgrade: raw\r\n") + get());
  peer.channel().pause_reading();
  EXPECT_EQ(peer.answer(declined.reply()), ok(""));
  EXPECT_EQ(requests.size(), 1U);
  peer.channel().resume_reading();
  peer.run_pending_tasks();
  EXPECT_EQ(requests.size(), 2U);
}

}  // namespace http_tests
