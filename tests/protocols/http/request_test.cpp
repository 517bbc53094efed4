#include "served.hpp"

namespace http_tests {

http::ServerOptions small_limits() {
  return {.max_request_line_bytes = 40,
          .max_head_bytes = 120,
          .max_headers = 4,
          .max_chunk_line_bytes = 12,
          .max_trailer_bytes = 30,
          .max_body_bytes = 20,
          .max_streamed_body_bytes = 20};
}

std::string filler(std::size_t line_bytes) { return "X: " + std::string(line_bytes - 5, 'x') + "\r\n"; }

/// Requests with the status that each gets under `small_limits`.
std::vector<std::pair<std::string, int>> verdicts() {
  const std::string body = "1\r\nx\r\n0\r\n\r\n";
  return {
      {get("/" + std::string(24, 'x')), 200},
      {get("/" + std::string(25, 'x')), 414},
      {"\x16\x03\x01", 400},  // the start of a TLS handshake
      {get("/", filler(120 - get().size())), 200},
      {get("/", filler(121 - get().size())), 431},
      {get("/", "A:\r\nB:\r\nC:\r\n"), 200},
      {get("/", "A:\r\nB:\r\nC:\r\nD:\r\n"), 431},
      {post("Content-Length: 20\r\n", std::string(20, 'x')), 200},
      {post("Content-Length: 21\r\n"), 413},
      {post("Content-Length: 18446744073709551615\r\n"), 413},
      {post(chunked, "a\r\n0123456789\r\nA\r\n0123456789\r\n000\r\n\r\n"), 200},
      {post(chunked, "a\r\n0123456789\r\nb\r\n"), 413},
      {post(chunked, "1;a=\"3456\"\r\nx\r\n0;b\r\n\r\n"), 200},
      {post(chunked, "1;a=\"34567\"\r\nx\r\n0\r\n\r\n"), 413},
      {post(chunked, "0\r\n" + filler(30) + "\r\n"), 200},
      {post(chunked, "0\r\n" + filler(31) + "\r\n"), 431},
      {"\r\n" + get(), 200},
      {"\r\n\r\n" + get(), 400},
      {post("Content-Length: 11\r\n" + chunked, body), 400},
      {post(chunked + "Content-Length: 11\r\n", body), 400},
      {post("Transfer-Encoding: xchunked\r\nContent-Length: 1\r\n", "x"), 400},
      {post("Transfer-Encoding: chunked, gzip\r\n", body), 400},
      {post("Transfer-Encoding: identity\r\n"), 400},
      {post(chunked + chunked, body), 400},
      {post("Transfer-Encoding: gzip, chunked\r\n", body), 501},
      {post("Transfer-Encoding: gzip\r\n" + chunked, body), 501},
      {post("Transfer-Encoding : chunked\r\n", body), 400},
      {post("Transfer-Encoding:\r\n chunked\r\n", body), 400},
      {"POST / HTTP/1.0\r\n" + chunked + "\r\n" + body, 400},
      {post("Content-Length: 1\r\nContent-Length: 1\r\n", "x"), 400},
      {post("Content-Length: 1, 1\r\n", "x"), 400},
      {post("Content-Length: +1\r\n", "x"), 400},
      {post("Content-Length:\r\n"), 400},
      {post("Content-Length: 18446744073709551617\r\n", "x"), 400},
      {post(chunked, "1\r\nxy\r\n0\r\n\r\n"), 400},
      {post(chunked, "1\nx\r\n0\r\n\r\n"), 400},
      {post(chunked, "1;a=\"\n\"\r\nx\r\n0\r\n\r\n"), 400},
      {post(chunked, "1;a=\"\0\"\r\nx\r\n0\r\n\r\n"s), 400},
      {post(chunked, "0;a=\"\\\x7f\"\r\n\r\n"), 400},
      {post(chunked, "0x1\r\nx\r\n0\r\n\r\n"), 400},
      {post(chunked, "\r\n" + body), 400},
      {post(chunked, "0\r\nT: a\r\n b\r\n\r\n"), 400},
      {get("/", "A: b\r\n c\r\n"), 400},
      {get("/", "A: b\r\n \r\n"), 400},
      {get("/", "A: b\nC: d\r\n"), 400},
      {get("/", "A: b\rC: d\r\n"), 400},
      {get("/", "A: \0\r\n"s), 400},
      {get("/", "Host: other\r\n"), 400},
      {"GET / HTTP/1.1\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\n Host: h\r\n\r\n", 400},
      {"GET /a b HTTP/1.1\r\nHost: h\r\n\r\n", 400},
      {"GET /\n", 400},
      {"PRI * HTTP/2.0\r\n\r\n", 505},
      {get("/", "Expect: a-miracle\r\n"), 417},
  };
}

TEST(HttpRequests, EachLimitIsExactAndAmbiguousFramingIsRefusedHoweverItIsSplit) {
  std::mt19937 random(1);
  for (const auto& [request, status] : verdicts()) {
    for (const std::size_t most : {1U, 7U, 100'000U}) {
      SCOPED_TRACE(::testing::PrintToString(request) + " in pieces of up to " + std::to_string(most));
      Peer peer(mirror(small_limits()));
      EXPECT_THAT(peer.send_split(get("/first") + request, random, most),
                  StartsWith(ok("/first") + "HTTP/1.1 " + std::to_string(status)));
      EXPECT_EQ(peer.is_closed(), status != 200);
      EXPECT_EQ(peer.send(get("/next")), status == 200 ? ok("/next") : "");
    }
  }
}

struct HttpVerdicts : Served {};
LOOPYARD_ON_EVERY_TRANSPORT(HttpVerdicts);

TEST_P(HttpVerdicts, ReachThePeerAndNothingIsSmuggledBehindARefusal) {
  start(mirror(small_limits()));
  for (const auto& [request, status] : verdicts()) {
    SCOPED_TRACE(::testing::PrintToString(request));
    client.write(get("/first") + request + get("/next", closing));
    const std::string answers = until_closed();
    EXPECT_THAT(answers, StartsWith(ok("/first") + "HTTP/1.1 " + std::to_string(status)));
    EXPECT_EQ(answers.find("/next") != std::string::npos, status == 200);
    connect();
  }
}

TEST(HttpRequests, NoResultDependsOnHowDamagedInputIsSplit) {
  const auto cases = verdicts();
  int closes = 0;
  constexpr int runs = 400;
  for (unsigned seed = 0; seed < runs; ++seed) {
    std::mt19937 random(seed);
    std::string input;
    while (input.size() < 150) {
      const auto& [request, status] = cases[random() % cases.size()];
      if (status == 200 || random() % 20 == 0) input += request;
    }
    for (auto damage = random() % 3; damage > 0; --damage) {
      input.replace(random() % input.size(), random() % 2, random() % 2, "\r\n :;0a"[random() % 8]);
    }
    const auto outcome = [&](std::size_t most) {
      std::string bodies;
      http::ServerOptions options = small_limits();
      if (seed % 2 == 0) options.streams = always;
      Peer peer(http::serve(
          [&](Context& context, const http::Request& request) {
            bodies += request.body.text();
            if (request.part == http::Part::head || request.part == http::Part::piece) return;
            for (const http::Header& field : request.headers) bodies.append(field.name).append(field.value);
            context.write(request.reply().body(request.target));
          },
          options));
      const std::string output = peer.send_split(input, random, most);
      return std::tuple(output, bodies, peer.is_closed());
    };
    const auto whole = outcome(1'000'000);
    closes += std::get<2>(whole) ? 1 : 0;
    ASSERT_EQ(outcome(1), whole) << "seed " << seed;
    ASSERT_EQ(outcome(2 + random() % 60), whole) << "seed " << seed;
  }
  EXPECT_GT(closes, runs / 10);
  EXPECT_LT(closes, runs * 9 / 10);
}

TEST(HttpRequests, AnOwnedRequestKeepsEveryPart) {
  std::vector<http::OwnedRequest> requests;
  Peer peer(keep_in(requests));
  peer.send(post("x-list: a ,\tB\r\nX-List: c\r\n" + chunked, "2\r\nhi\r\n0\r\nSum: 7\r\n\r\n", "http://h/p/q?a=1?"));
  peer.send(get("http://h?b") + get("*"));
  ASSERT_EQ(requests.size(), 3U);
  const http::Request& request = requests[0];
  EXPECT_THAT((std::vector{request.method, request.path(), request.query(), request.headers["X-LIST"],
                           request.body.text(), request.trailers["sum"], request.headers["Sum"]}),
              ElementsAre("POST", "/p/q", "a=1?", "a ,\tB", "hi", "7", ""));
  EXPECT_TRUE(request.headers.has_token("X-List", "b") && request.headers.has_token("X-List", "C"));
  EXPECT_FALSE(request.headers.has_token("X-List", "h"));
  EXPECT_EQ(requests[1]->path(), "/");
  EXPECT_EQ(requests[2]->path(), "*");
}

TEST(HttpRequests, TheDefaultLimitsAdmitLargeCookiesAndManyHeaders) {
  std::string fields = "Cookie: " + std::string(40'000, 'c') + "\r\n";
  for (int i = 0; i < 200; ++i) fields += "X: y\r\n";
  const std::string target = "/" + std::string(8000, 't');
  EXPECT_EQ(Peer(mirror()).send(get(target, fields)), ok(target));
}

TEST(HttpRequests, ABodyIsInvitedOnlyIfItIsWanted) {
  const std::string expecting = "Expect: 100-Continue\r\nContent-Length: ";
  Peer peer(mirror(small_limits()));
  EXPECT_EQ(peer.send(post(expecting + "2\r\n")), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_EQ(peer.send("hi"), ok("/hi"));
  EXPECT_THAT(peer.send(post(expecting + "21\r\n")), StartsWith("HTTP/1.1 413"));

  Peer refused(http::serve([](const http::Request& request) { return request.reply(401); }, {.streams = always}));
  EXPECT_EQ(refused.send(post(expecting + "2\r\n")),
            "HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n" + closing + "\r\n");
  EXPECT_TRUE(refused.is_closed());
}

TEST(HttpRequests, ATricklingHeadAndAStalledBodyTimeOutButASlowUploadDoesNot) {
  Peer head(mirror());
  for (const char* piece : {"GET / HT", "TP/1.1\r\n", "Host: h\r\n"}) EXPECT_EQ(head.send_and_wait(piece, 9s), "");
  EXPECT_THAT(head.wait(3s), StartsWith("HTTP/1.1 408"));
  EXPECT_TRUE(head.is_closed());

  Peer body(mirror());
  body.send(post("Content-Length: 9\r\n"));
  for (int i = 0; i < 5; ++i) EXPECT_EQ(body.send_and_wait("x", 59s), "");
  EXPECT_THAT(body.wait(1s), StartsWith("HTTP/1.1 408"));
  EXPECT_TRUE(body.is_closed());
}

TEST(HttpRequests, OnlyAConnectionThatIsOwedNothingIsIdle) {
  Peer silent(mirror());
  EXPECT_EQ(silent.wait(75s), "");
  EXPECT_TRUE(silent.is_closed());

  std::vector<http::OwnedRequest> requests;
  Peer peer(keep_in(requests));
  EXPECT_EQ(peer.send_and_wait(get(), 1h), "");
  EXPECT_EQ(peer.answer(requests.at(0)->reply()), ok(""));
  EXPECT_EQ(peer.wait(74s), "");
  EXPECT_FALSE(peer.is_closed());
  EXPECT_EQ(peer.wait(1s), "");
  EXPECT_TRUE(peer.is_closed());
}

TEST(HttpRequests, AHalfCloseWaitsForAnswersButNotForABodyThatWasCutShort) {
  std::vector<http::OwnedRequest> requests;
  Peer peer(keep_in(requests));
  peer.send(get() + post("Content-Length: 9\r\n", "half"));
  peer.shutdown_input();
  ASSERT_EQ(requests.size(), 1U);
  EXPECT_THAT(peer.answer(requests[0]->reply()), StartsWith(ok("") + "HTTP/1.1 400"));
  EXPECT_TRUE(peer.is_closed());
}

TEST(HttpRequests, APauseAtTheLastPieceHoldsBackTheEnd) {
  for (const std::string& following : {""s, get()}) {
    std::vector<http::Part> parts;
    Peer peer(http::serve(
        [&](Context& context, const http::Request& request) {
          parts.push_back(request.part);
          if (request.part == http::Part::piece) context.pause_reading();
        },
        {.streams = always}));
    peer.send(post("Content-Length: 1\r\n", "x") + following);
    EXPECT_THAT(parts, ElementsAre(http::Part::head, http::Part::piece));
    peer.channel().resume_reading();
    peer.run_pending_tasks();
    ASSERT_EQ(parts.size(), following.empty() ? 3U : 4U);
    EXPECT_EQ(parts[2], http::Part::end);
  }
}

TEST(HttpRequests, ReadingPausesAtThePipeliningLimitAndResumesWithoutTraffic) {
  std::vector<http::OwnedRequest> requests;
  Peer peer(keep_in(requests, {.max_pipelined = 2}));
  peer.send(get() + get() + get() + get());
  ASSERT_EQ(requests.size(), 2U);
  EXPECT_EQ(peer.wait(1h), "");
  EXPECT_EQ(peer.answer(requests[0]->reply()), ok(""));
  EXPECT_EQ(requests.size(), 3U);
}

}  // namespace http_tests
