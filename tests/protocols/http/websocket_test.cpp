#include <malloc.h>

#include <loopyard/websocket.hpp>

#include "frames.hpp"
#include "served.hpp"

namespace http_tests::frames {

struct EchoesMessages {
  struct Echo final : websocket::Handler {
    explicit Echo(std::vector<std::string>& its_events) : events(its_events) {}

    void on_read(Context& context, websocket::Message message) override {
      if (message.data == "pause") context.pause_reading();
      // As when another thread has just used the channel, writes wait behind this.
      if (message.data == "wait") context.channel().executor().execute([] {});
      context.write(message);
    }
    void on_user_event(Context& /*context*/, const std::any& event) override {
      if (const auto* closed = std::any_cast<websocket::Closed>(&event)) {
        events.push_back(std::to_string(closed->code) + closed->reason);
      } else {
        events.emplace_back(std::any_cast<websocket::Pong>(event).data.text());
      }
    }

    std::vector<std::string>& events;
  };

  PipelineInitializer server(const websocket::Options& options = {}) {
    return http::serve([this, options](const http::Request& request) {
      return websocket::accept(request, [this](Pipeline& p) { p.emplace_back<Echo>(events); }, options);
    });
  }

  std::vector<std::string> events;
};

struct WebSocket : ::testing::Test, EchoesMessages {};

TEST_F(WebSocket, ABadHandshakeIsRefusedAndTheConnectionStaysHttp) {
  Peer peer(server());
  for (const auto& [from, to, status] : std::vector<std::array<std::string, 3>>{{"GET", "PUT", "405"},
                                                                                {", Upgrade", "", "426"},
                                                                                {"WebSocket\r", "h2c\r", "426"},
                                                                                {": 13", ": 8", "426"},
                                                                                {"ZQ==", "ZQAA", "400"},
                                                                                {"dGhl", "d*hl", "400"},
                                                                                {"dGhl", "", "400"},
                                                                                {"Sec-WebSocket-Key", "Key", "400"},
                                                                                {"HTTP/1.1", "HTTP/1.0", "426"}}) {
    EXPECT_THAT(peer.send(std::string(handshake).replace(handshake.find(from), from.size(), to)),
                StartsWith("HTTP/1.1 " + status))
        << to;
  }
  EXPECT_EQ(peer.send(handshake), accepted);
}

TEST_F(WebSocket, EachBreachGetsItsCloseCodeHoweverItIsSplit) {
  const std::string reason = "caf\xc3\xa9 \xe2\x82\xac\xe2\x82\xac";
  const std::vector<std::pair<std::string, std::string>> cases{
      {masked(close, ""), ""},
      {masked(close, code(4000) + reason), code(4000) + reason},
      {masked(text, "a") + masked(close, code(1000)), code(1000)},
      {masked(close, code(1000) + "ok\xff"), code(1007)},
      {masked(close, code(1005)), code(1002)},
      {masked(close, "x"), code(1002)},
      {frame(last | text, "unmasked"), code(1002)},
      {masked(last | text | 0x40, "reserved"), code(1002)},
      {masked(last | 3, "unknown"), code(1002)},
      {masked(last | more, "orphan"), code(1002)},
      {masked(text, "a") + masked(last | text, "b"), code(1002)},
      {masked(ping & ~last, "fragmented"), code(1002)},
      {masked(ping, std::string(126, 'x')), code(1002)},
      {"\x82\xfe\x00\x01mask!"s, code(1002)},
      {"\x82\xff" + big_endian(0xffff, 8) + "mask", code(1002)},
      {masked(last | text, "\xed\xa0\x80"), code(1007)},
      {masked(text, "\xe2\x82") + masked(last | more, ""), code(1007)},
      {masked(binary, std::string(150, 'x')) + masked(more, std::string(51, 'x')), code(1009)},
      {"\x82\xff" + big_endian(INT64_MAX, 8) + "mask", code(1009)},
  };
  std::mt19937 random(1);
  for (const auto& [input, answer] : cases) {
    for (const std::size_t most : {1U, 5U, 100'000U}) {
      SCOPED_TRACE(::testing::PrintToString(input) + " in pieces of up to " + std::to_string(most));
      events.clear();
      Peer peer(server({.max_message_bytes = 200}));
      EXPECT_EQ(peer.send_split(handshake + input + masked(last | text, "late"), random, most),
                accepted + frame(close, answer));
      EXPECT_TRUE(peer.is_closed());
      EXPECT_EQ(events.size(), 1U);
    }
  }
}

TEST_F(WebSocket, FragmentsAreJoinedAroundPingsHoweverTheyAreSplit) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    std::string input = handshake;
    std::string expected = accepted;
    for (const std::size_t size : {0U, 123U, 126U, seed % 8 == 0 ? 65'538U : 300U}) {
      const int kind = random() % 2 == 0 ? text : binary;
      std::string message;
      while (message.size() < size) message += "\xe2\x82\xac";
      for (std::size_t at = 0, count = 0; count == 0 || at < size; ++count) {
        const std::string piece = message.substr(at, random() % (2 * size + 1));
        at += piece.size();
        input += masked((count == 0 ? kind : more) | (at == size ? last : 0), piece);
        if (at == size) expected += frame(last | kind, message);
        if (random() % 2 == 0) continue;
        input += masked(ping, piece.substr(0, 125));
        expected += frame(pong, piece.substr(0, 125));
      }
    }
    Peer peer(server({.max_message_bytes = 65'538}));
    ASSERT_EQ(peer.send_split(input, random, seed % 8 == 0 ? 9000 : seed * seed), expected) << "seed " << seed;
  }
}

TEST_F(WebSocket, WhatOneConnectionLeavesUnfinishedNeverReachesAnother) {
  const std::string whole = masked(last | text, "\xe2\x82\xac") + masked(ping, "p");
  for (const std::string& unfinished :
       {masked(text, "\xe2\x82"), whole.substr(0, 1), whole.substr(0, 7), masked(last | text, "\xe2\xff"),
        masked(last | more, "orphan"), masked(ping & ~last, ""), masked(close, code(1000))}) {
    Peer first(server());
    Peer second(server());
    first.send((handshake + whole).append(unfinished));
    EXPECT_EQ(second.send(handshake + whole), accepted + frame(last | text, "\xe2\x82\xac") + frame(pong, "p"))
        << ::testing::PrintToString(unfinished);
  }
}

TEST_F(WebSocket, NothingIsGivenDuringAPauseAndTheRestFollowsWithoutTraffic) {
  Peer peer(server());
  EXPECT_EQ(peer.send(handshake + masked(last | text, "pause") + masked(last | text, "") + masked(pong, "p")),
            accepted + frame(last | text, "pause"));
  EXPECT_THAT(events, IsEmpty());
  peer.channel().resume_reading();
  EXPECT_EQ(peer.received(), frame(last | text, ""));
  EXPECT_THAT(events, ElementsAre("p"));
}

TEST_F(WebSocket, TheClosingHandshakeEndsAtTheAnswerOrAtTheDeadline) {
  for (const bool answers : {true, false}) {
    Peer peer(server());
    peer.send(handshake);
    EXPECT_THROW(peer.write_outbound(websocket::Message::close(1006)), std::invalid_argument);
    EXPECT_THROW(peer.write_outbound(websocket::Message::ping(std::string(126, 'x'))), std::length_error);
    peer.write_outbound(websocket::Message::close(4001, "bye"));
    EXPECT_THROW(peer.write_outbound(websocket::Message::text("after")), std::system_error);
    EXPECT_EQ(peer.wait(4s), frame(close, code(4001) + "bye"));
    EXPECT_FALSE(peer.is_closed());
    EXPECT_EQ(answers ? peer.send(masked(close, code(4001) + "ok")) : peer.wait(1s), "");
    EXPECT_TRUE(peer.is_closed());
  }
  EXPECT_THAT(events, ElementsAre("4001ok", "1006"));
}

TEST_F(WebSocket, ASilentPeerIsPingedAndThenClosed) {
  Peer peer(server());
  peer.send(handshake);
  for (const bool answers : {true, false}) {
    EXPECT_EQ(peer.wait(60s), "");
    EXPECT_EQ(peer.wait(60s), frame(ping, ""));
    if (answers) peer.send(masked(pong, ""));
  }
  EXPECT_EQ(peer.wait(60s), frame(close, code(1001)));
  EXPECT_TRUE(peer.is_closed());
}

TEST_F(WebSocket, NeitherAPongNorACloseOvertakesWhatAHandlerHasWritten) {
  for (const auto& [ending, answer] : {std::pair(masked(close, code(1000)), 1000), {frame(close, "unmasked"), 1002}}) {
    Peer peer(server());
    peer.send(handshake);
    EXPECT_EQ(peer.send(masked(last | text, "wait") + masked(ping, "p") + masked(last | text, "last") + ending),
              frame(last | text, "wait") + frame(pong, "p") + frame(last | text, "last") +
                  frame(close, code(static_cast<std::uint16_t>(answer))));
    EXPECT_TRUE(peer.is_closed());
  }
}

#ifdef __GLIBC__
TEST_F(WebSocket, AClaimedSizeIsNotReserved) {
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  Peer peer(server());
  peer.send(handshake);
  const std::size_t before = heap();
  EXPECT_EQ(peer.send("\x82\xff" + big_endian(16'000'000, 8) + "mask and a little"), "");
  EXPECT_FALSE(peer.is_closed());
  EXPECT_LT(heap(), before + 200'000);
}
#endif

struct WebSocketServer : Served {
  EchoesMessages echo;
};
LOOPYARD_ON_EVERY_TRANSPORT(WebSocketServer);

TEST_P(WebSocketServer, FreesAPartialMessageAsSoonAsItsChannelIsEvicted) {
  expect_eviction_to_free_at_once(echo.server(), handshake + "\x82\xff" + big_endian(16'000'000, 8) + "mask");
}

TEST_P(WebSocketServer, GetsFramesThatCameWithTheHandshakeAndLimitsWholeMessages) {
  start(echo.server({.max_message_bytes = 200}));
  const std::string half(100, 'x');
  client.write(handshake + masked(binary, half) + masked(last | more, half) + masked(binary, half) +
               masked(more, half) + masked(last | more, "x"));
  EXPECT_EQ(until_closed(), accepted + frame(last | binary, half + half) + frame(close, code(1009)));
}

}  // namespace http_tests::frames
