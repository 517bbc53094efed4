#include <cstring>
#include <random>

#include <loopyard/proxy_protocol.hpp>

#include "tls_test.hpp"

namespace tls_test {

LOOPYARD_ON_EVERY_TRANSPORT(Tls);

/// Below TLS: changes what it is given to send, and can send FIN behind its back.
struct Tap final : Codec<ByteView, ByteView> {
  using Change = std::function<void(std::string&)>;
  explicit Tap(Change its_change = {}) : change(std::move(its_change)) {}

  void on_added(Context& its_context) override { context = &its_context; }
  void on_write(Context& /*context*/, ByteView data) override {
    std::string records(data.text());
    if (change) change(records);
    context->write(records);
  }

  Change change;
  Context* context = nullptr;
};

TEST_P(Tls, WritesPromisesAndAHalfCloseWaitForTheHandshakeInOrder) {
  for (const TlsVersion version : {TlsVersion::v1_2, TlsVersion::v1_3}) {
    client_options.limits.max_version = version;
    const auto order = std::make_shared<std::string>();
    const auto start = [order](Pipeline& pipeline) {
      const Channel channel = pipeline.channel();
      for (const char* word : {"one ", "two ", "three"}) {
        channel.write_and_flush(word).add_listener(
            [order, word](const Future<void>& written) { *order += written.is_success() ? word : "?"; });
      }
      channel.shutdown_output();
    };
    const Pair pair = connect({.first = start}, {.options = {.allow_half_closure = true}});
    EXPECT_THROW(pair.client->channel().write_and_flush("late").get(), std::system_error);
    ASSERT_TRUE(run_until([&] { return pair.server->events() == "SH"; })) << pair.server->events();
    EXPECT_EQ(pair.server->input(), "one two three");

    pair.server->channel().write("reply");
    pair.server->channel().close();
    EXPECT_EQ(last_events(pair.client), "SI");
    EXPECT_EQ(last_events(pair.server), "SHI");
    EXPECT_EQ(pair.client->input(), "reply");
    EXPECT_EQ(*order, "one two three");
    EXPECT_FALSE(pair.client->channel().close_reason() || pair.server->channel().close_reason());
  }
}

TEST_P(Tls, ACloseBeforeTheHandshakeStillSendsAllEvenPastTheCap) {
  const std::string sent = numbered_bytes(2 << 20);
  const auto farewell = [sent](Pipeline& pipeline) {
    pipeline.channel().write(sent);
    pipeline.channel().close();
  };
  const Side small{.options = {.max_queued_bytes = 64 << 10}};
  const Pair early = connect({}, {.first = farewell});
  const Pair late = connect(small, {});
  session(late.client);
  const Channel leaver = late.client->channel();
  leaver.executor().execute([farewell, leaver] { farewell(leaver.pipeline()); });
  for (const auto& reader : {early.client, late.server}) {
    EXPECT_EQ(last_events(reader), "SI");
    EXPECT_TRUE(reader->input() == sent);
  }
}

TEST_P(Tls, WhatWaitsForTheHandshakeCountsAsQueuedAndIsCapped) {
  const Pair pair = connect({.options = {.max_queued_bytes = 128 << 10}}, {.is_plain = true});
  const Channel client = pair.client->channel();
  const auto fill = [&] {
    while (client.is_writable()) client.write(numbered_bytes(1024));
    return client.queued_bytes();
  };
  EXPECT_THAT(client.loop().submit(fill).get(), ::testing::AllOf(::testing::Gt(64U << 10), ::testing::Lt(68U << 10)));
  client.loop().execute([client] {
    for (int i = 0; i < 100; ++i) client.write(numbered_bytes(1024));
  });
  EXPECT_EQ(failure_of(pair.client).code(), Errc::too_much_queued);
}

TEST_P(Tls, AProducerThatFilledUpBeforeTheHandshakeIsToldToCarryOn) {
  struct Producer final : Handler<ByteView> {
    void on_active(Context& context) override { on_writability_changed(context); }
    void on_writability_changed(Context& context) override {
      for (; sent < 1'000'000 && context.is_writable(); sent += 1000) context.write(numbered_bytes(1000, sent));
    }
    std::size_t sent = 0;
  };
  const Pair pair = connect({.options = {.max_queued_bytes = 256 << 10},
                             .first = [](Pipeline& pipeline) { pipeline.emplace_back<Producer>(); }});
  EXPECT_TRUE(receives(pair.client, numbered_bytes(1'000'000)));
}

TEST_P(Tls, AFinWithNoCloseNotifyIsTruncationAndNeverAHalfClose) {
  for (const bool half_closes : {false, true}) {
    const Pair pair = connect({.below = [](Pipeline& pipeline) { pipeline.emplace_back<Tap>(); }},
                              {.options = {.allow_half_closure = half_closes}, .reaction = echo});
    const Channel client = pair.client->channel();
    client.write_and_flush("the first half").get();
    client.executor().execute([client] { client.pipeline().find<Tap>()->context->shutdown_output(); });
    EXPECT_EQ(failure_of(pair.server).code(), TlsErrc::truncated);
    EXPECT_EQ(pair.server->events(), "SEI");
    EXPECT_TRUE(receives(pair.client, "the first half"));
  }
}

TEST_P(Tls, AHandlerBehindItCanAskForHalfClosure) {
  struct Asker final : EventHandler {
    void on_added(Context& context) override { context.allow_half_closure(); }
  };
  const Pair pair = connect({}, {.first = [](Pipeline& pipeline) { pipeline.emplace_back<Asker>(); }});
  pair.client->channel().shutdown_output();
  ASSERT_TRUE(run_until([&] { return pair.server->events() == "SH"; })) << pair.server->events();
  pair.server->channel().write("reply");
  EXPECT_TRUE(receives(pair.client, "reply"));
}

TEST_P(Tls, AChannelThatPausesAtItsProxyHeaderStillShakesHands) {
  struct Pauser final : EventHandler {
    void on_active(Context& context) override { context.pause_reading(); }
  };
  const auto add_header = [header = std::string("PROXY UNKNOWN\r\n")](std::string& records) mutable {
    records.insert(0, std::exchange(header, {}));
  };
  const Pair pair = connect({.below = [&](Pipeline& pipeline) { pipeline.emplace_back<Tap>(add_header); }},
                            {.reaction = echo,
                             .below = [](Pipeline& pipeline) { pipeline.emplace_back<ProxyProtocolDecoder>(); },
                             .first = [](Pipeline& pipeline) { pipeline.emplace_back<Pauser>(); }});
  pair.client->channel().write("hello");
  ASSERT_TRUE(run_until([&] { return pair.server->events() == "S"; })) << pair.server->events();
  EXPECT_EQ(pair.server->input(), "");
  pair.server->channel().resume_reading();
  EXPECT_TRUE(receives(pair.client, "hello"));
}

TEST_P(Tls, ADamagedRecordIsNeverGiven) {
  const auto damage = [](std::string& records) {
    if (records.size() > 5000) records[4000] ^= 1;
  };
  const Pair pair = connect({.below = [&](Pipeline& pipeline) { pipeline.emplace_back<Tap>(damage); }}, {});
  pair.client->channel().write_and_flush("sound").get();
  pair.client->channel().write(numbered_bytes(5000));
  EXPECT_EQ(failure_of(pair.server).code(), TlsErrc::protocol_error);
  EXPECT_EQ(failure_of(pair.client).code(), TlsErrc::refused_by_peer);
  EXPECT_EQ(pair.server->input(), "sound");
}

TEST_P(Tls, ACloseNeverWaitsForThePeersAlertAndCanHaveADeadline) {
  const Side deaf{.options = {.auto_read = false}};
  const Pair polite = connect({.options = {.close_grace = 5ms}}, deaf);
  polite.client->channel().close();
  EXPECT_EQ(last_events(polite.client), "SI");

  client_options.limits.close_timeout = is_simulated() ? 5s : 1s;
  const Pair stuck = connect({}, deaf);
  stuck.client->channel().write(numbered_bytes(4 << 20));
  stuck.client->channel().close();
  EXPECT_EQ(failure_of(stuck.client).code(), TlsErrc::close_timed_out);
}

TEST_P(Tls, APausedChannelShakesHandsAndLaterGivesAllWithNoMoreInput) {
  const auto pause = [](auto& context, ByteView /*data*/) { context.pause_reading(); };
  const Pair pair = connect({}, {.options = {.auto_read = false}, .reaction = pause});
  pair.client->channel().write(numbered_bytes(40'000));
  pair.client->channel().close();
  session(pair.server);
  ASSERT_TRUE(run_until([&] { return !pair.server->events().empty(); }));  // handlers hear after the future
  EXPECT_EQ(last_events(pair.client), "SI");
  for (const std::size_t given : {0U, 16'384U, 32'768U, 40'000U}) {
    ASSERT_TRUE(receives(pair.server, numbered_bytes(given))) << pair.server->size() << " for " << given;
    EXPECT_EQ(pair.server->events(), "S");
    pair.server->channel().loop().execute(
        [server = pair.server->channel()] { server.read(); });  // after the handler's pause
  }
  EXPECT_TRUE(run_until([&] { return !pair.server->channel().is_open(); }));
  EXPECT_EQ(pair.server->with(&End::Seen::reads_while_paused), 0U);
}

TEST_P(Tls, SmallWritesShareRecordsWhetherInAReadOrInATask) {
  const auto byte_by_byte = [](const auto& writer, ByteView data) {
    for (std::size_t i = 0; i < data.size(); ++i) writer.write(data.skip(i).first(1));
  };
  const Pair pair = connect({}, {.reaction = byte_by_byte});
  const Channel client = pair.client->channel();
  const std::string sent = numbered_bytes(20'000);
  session(pair.client);
  client.loop().submit([&] { byte_by_byte(client, sent); }).get();
  ASSERT_TRUE(receives(pair.client, sent));
  EXPECT_EQ(pair.server->with(&End::Seen::reads), 2U);
  EXPECT_EQ(pair.client->with(&End::Seen::reads), 2U);
}

TEST_P(Tls, BothEndsCarryOnThroughSwapsAndMovesFromTheHandshakeOn) {
  keep_swapping();
  const Pair pair = connect();
  constexpr std::size_t piece = 30'001;
  std::size_t round = 0;
  for (; round < 20 || swaps() < 3; ++round) {
    const Channel client = pair.client->channel();
    // From the loop, so that part of a record is still gathered when the move begins.
    client.executor().execute([client, round] { client.write(numbered_bytes(piece, round * piece)); });
    const Future<void> moved = client.move_to(group()[round % 2]);
    pair.server->channel().move_to(group()[round % 2]).get();
    moved.get();
    ASSERT_TRUE(run_until([&] { return pair.client->size() + piece >= round * piece; }));
  }
  EXPECT_TRUE(receives(pair.client, numbered_bytes(round * piece)));
  stop_swapping();
  group().shutdown_gracefully(0s, 10s).get();
  EXPECT_EQ(pair.client->events() + pair.server->events(), "SISI");
}

/// Below TLS: gives its input in pieces of random sizes.
struct Chopper final : Handler<ByteView> {
  Chopper(unsigned seed, std::size_t its_longest) : random(seed), longest(its_longest) {}

  void on_read(Context& context, ByteView data) override {
    while (!data.empty()) {
      const ByteView piece = data.first(1 + random() % longest);
      context.fire_read(piece);
      if (random() % 4 == 0) context.fire_read_complete();
      data = data.skip(piece.size());
    }
  }

  std::minstd_rand random;
  std::size_t longest;
};

TEST_P(TlsPolicy, TheResultDoesNotDependOnHowInputIsSplitOrPaused) {
  for (unsigned seed = 1; seed <= 48; ++seed) {
    SCOPED_TRACE(seed);
    std::minstd_rand random(seed);
    client_options.limits.max_version = seed % 2 == 0 ? TlsVersion::v1_2 : TlsVersion::v1_3;
    const std::size_t longest = std::size_t{1} << (seed / 3);
    const auto chop = [=](Pipeline& pipeline) { pipeline.emplace_back<Chopper>(seed, longest); };
    const auto echo_and_rest = [random](auto& context, ByteView data) mutable {
      context.write(data);
      if (random() % 2 == 0) return;
      context.pause_reading();
      context.schedule([&context] { context.resume_reading(); }, 1ms);
    };
    const Pair pair = connect({.below = chop}, {.reaction = echo_and_rest, .below = chop});
    const Channel client = pair.client->channel();
    if (seed % 3 != 0) session(pair.client);
    std::string sent;
    for (int write = 0; write < 12; ++write) {
      const std::string piece = numbered_bytes(random() % (write % 4 == 0 ? 40'000 : 100), sent.size());
      client.write_and_flush(piece);
      sent += piece;
    }
    client.shutdown_output();
    ASSERT_EQ(last_events(pair.client) + last_events(pair.server), "SISI");
    ASSERT_TRUE(pair.client->input() == sent);
    ASSERT_EQ(pair.server->with(&End::Seen::reads_while_paused), 0U);
  }
}

/// Counts OpenSSL's blocks that could hold a record.
struct RecordBuffers {
  static constexpr std::size_t header = alignof(std::max_align_t);

  static void* allocate(std::size_t size, const char* /*file*/, int /*line*/) {
    auto* const block = static_cast<char*>(std::malloc(header + size));
    std::memcpy(block, &size, sizeof size);
    if (is_large(size)) ++alive, ++made;
    return block + header;
  }
  static void* resize(void* old, std::size_t size, const char* file, int line) {
    void* const fresh = allocate(size, file, line);
    if (old != nullptr) std::memcpy(fresh, old, std::min(size, size_of(old)));
    release(old, file, line);
    return fresh;
  }
  static void release(void* memory, const char* /*file*/, int /*line*/) {
    if (memory == nullptr) return;
    if (is_large(size_of(memory))) --alive;
    std::free(static_cast<char*>(memory) - header);
  }
  static std::size_t size_of(void* memory) {
    return *reinterpret_cast<std::size_t*>(static_cast<char*>(memory) - header);
  }
  static bool is_large(std::size_t size) { return size > 16'384 && size < 24'000; }

  static inline std::atomic<int> alive = 0;
  static inline std::atomic<int> made = 0;
};
const int counts_record_buffers =
    CRYPTO_set_mem_functions(RecordBuffers::allocate, RecordBuffers::resize, RecordBuffers::release);

TEST_P(TlsPolicy, AnIdleConnectionKeepsNoRecordBuffers) {
  ASSERT_EQ(counts_record_buffers, 1);
  for (const std::size_t traffic : {0U, 100'000U}) {
    const Pair pair = connect();
    const Channel client = pair.client->channel();
    client.write(numbered_bytes(traffic));
    ASSERT_TRUE(receives(pair.client, numbered_bytes(traffic)));
    EXPECT_FALSE(run_until([&] { return !client.is_open(); }, 1s));
    EXPECT_EQ(pair.client->events() + pair.server->events(), "SS");
    EXPECT_EQ(RecordBuffers::alive, 0) << "after " << traffic << " bytes";
  }
  EXPECT_GT(RecordBuffers::made, 10);
}

TEST_P(TlsPolicy, InputThatOpenSslKeepsCountsAgainstTheEnginesLimit) {
  const auto held = [&] { return group()[0].stats().queued_bytes + group()[1].stats().queued_bytes; };
  const auto record = [](const char* type, const std::string& start, std::size_t bytes) {
    return type + std::string("\3\3\x40\0", 4) + start + std::string(bytes - start.size(), 'x');  // of 16 KiB
  };

  const Channel greeter = connect({.is_plain = true}).client->channel();
  greeter.write(record("\x16", "\1\1\xff\xff", 16'384));  // the start of a hello of 128 KiB
  for (int more = 0; more < 5; ++more) greeter.write(record("\x16", "", 16'384));
  EXPECT_TRUE(run_until([&] { return held() > 6 * 16'384; }));
  greeter.abort();
  EXPECT_TRUE(run_until([&] { return held() == 0; }));

  struct Forger final : Handler<ByteView> {
    void on_added(Context& context) override { context.channel().set_attribute("below", &context); }
  };
  const Pair pair = connect({.below = [](Pipeline& pipeline) { pipeline.emplace_back<Forger>(); }});
  const Channel client = pair.client->channel();
  client.write(numbered_bytes(100'000));
  ASSERT_TRUE(receives(pair.client, numbered_bytes(100'000)));
  EXPECT_TRUE(run_until([&] { return held() == 0; })) << "between records";
  client.executor().execute([client, part = record("\x17", "", 15'000)] {
    client.attribute<Forger::Context*>("below").value()->write(ByteView(part));
  });
  EXPECT_TRUE(run_until([&] { return held() == 15'005; }));
}

}  // namespace tls_test
