#include <malloc.h>

#include <loopyard/delimited.hpp>
#include <loopyard/fixed_length.hpp>
#include <loopyard/length_field.hpp>

#include "transcript.hpp"

namespace framing_test {

/// A user's decoder: words that end in a space.
struct Words final : ByteDecoder<ByteView> {
  explicit Words(std::size_t limit = 8) : ByteDecoder(limit) {}

  std::size_t decode(Context& context, ByteView input) override {
    const std::size_t end = input.text().find(' ');
    if (end == std::string_view::npos) return 0;
    if (input.first(end) == "bad") throw CorruptedFrame("bad");
    emit(context, input.first(end));
    return input.first(end) == "stuck" ? 0 : end + 1;
  }
};

void pause_channel(Scribe::Context& context) { context.pause_reading(); }

TEST(ByteDecoder, ClosesAfterAThrowAnOverlongMessageOrAMessageFromNoBytes) {
  for (const auto& [input, last] : {std::pair("a bad b ", "<corrupted>"),
                                    {"a 12345678 b ", "<too long>"},
                                    {"a stuck b ", "<a decoder gave a message without using up any bytes>"}}) {
    Desk desk(with<Words>());
    EXPECT_EQ(desk.feed(input).back(), last);
    EXPECT_FALSE(desk.channel.channel().is_open());
  }
  EXPECT_THAT(decoded(with<Words>(), "1234567 b "), ElementsAre("1234567", "b"));
}

TEST(ByteDecoder, TheCloseAfterAThrowWaitsForWhatHandlersHaveWritten) {
  struct OneByteCodec final : ByteDecoder<ByteView, ByteView, ByteView> {
    std::size_t decode(Context& context, ByteView input) override {
      if (input.first(1) == "!") throw CorruptedFrame("bad");
      context.channel().executor().execute([] {});  // as when another thread uses the channel, writes wait behind this
      emit(context, input.first(1));
      return 1;
    }
  };
  EmbeddedChannel<> channel([](Pipeline& pipeline) {
    pipeline.emplace_back<OneByteCodec>();
    pipeline.emplace_back<Echo>();
  });
  EXPECT_THROW(channel.write_inbound("a!"), CorruptedFrame);
  EXPECT_EQ(channel.read_outbound().value_or(Bytes()).text(), "a");
  EXPECT_FALSE(channel.channel().is_open());
}

TEST(ByteDecoder, StopsAtAPauseAndResumesWithoutNewTraffic) {
  Desk desk(with<LineDecoder>(), pause_channel);
  EXPECT_THAT(desk.feed("a\nb\nc\n"), ElementsAre("a"));
  desk.resume();
  EXPECT_THAT(desk.lines, ElementsAre("a", "b"));
  desk.channel.shutdown_input();
  desk.resume();
  EXPECT_THAT(desk.lines, ElementsAre("a", "b", "c")) << "the peer's FIN overtook a held frame";
}

TEST(ByteDecoder, StopsAtACloseAndDropsAPartialFrameAtTheEnd) {
  Desk closed(with<LengthFieldDecoder>(LengthField{.size = 1}), [](auto& context) { context.close(); });
  EXPECT_THAT(closed.feed("\1a\1b"), ElementsAre("a"));

  Desk ended(with<LineDecoder>());
  ended.feed("a\nb");
  ended.channel.shutdown_input();
  EXPECT_FALSE(ended.channel.channel().is_open());
  EXPECT_THAT(ended.lines, ElementsAre("a"));
}

TEST(ByteDecoder, PassesLeftoversToItsSuccessorHoweverTheyCame) {
  const std::string input = "upgrade\nab\ncdef";
  for (std::size_t cut = 0; cut < input.size(); ++cut) {
    Desk desk(with<LineDecoder>(), [](Scribe::Context& context) {
      Pipeline& pipeline = context.pipeline();
      if (auto* lines = pipeline.find<LineDecoder>()) pipeline.replace<FixedLengthDecoder>(*lines, 3U);
    });
    desk.feed(input.substr(0, cut));
    EXPECT_THAT(desk.feed(input.substr(cut)), ElementsAre("upgrade", "ab\n", "cde")) << cut;
  }
}

TEST(ByteDecoder, TakesLeftoversThatComeWhileItIsDecoding) {
  const auto both = [](Pipeline& pipeline) {
    pipeline.emplace_back<FixedLengthDecoder>(6U);
    pipeline.emplace_back<LineDecoder>();
  };
  Desk desk(both, [](Scribe::Context& context) {
    if (auto* fixed = context.pipeline().find<FixedLengthDecoder>(); fixed && context.channel().attribute<int>("go")) {
      return context.pipeline().remove(*fixed);
    }
    if (!context.channel().attribute<int>("go")) context.pause_reading();
    context.channel().set_attribute("go", 1);
  });
  desk.feed("a\nb\nc\nd\ne\n");
  desk.resume();
  EXPECT_THAT(desk.lines, ElementsAre("a", "b", "c", "d", "e"));
}

TEST(HeldBytes, CopiesNoMoreThanWasConsumed) {
  loopyard::detail::HeldBytes held;
  held.append(numbered_bytes(100'000));
  std::size_t copied = 0;
  while (held.size() > 8) {
    held.consume(8);
    const std::byte* const before = held.view().data();
    held.trim();
    if (held.view().data() != before) copied += held.size();
  }
  EXPECT_EQ(held.view().text(), numbered_bytes(8, 100'000 - 8));
  EXPECT_GT(copied, 0U);
  EXPECT_LE(copied, 100'000U);
}

TEST(LengthField, ReadsEveryLayout) {
  const auto frames = [](const LengthField& field, const std::string& bytes) {
    return decoded(with<LengthFieldDecoder>(field), bytes);
  };
  EXPECT_THAT(frames({}, "\0\0\0\2hi\0\0\0\0"s), ElementsAre("hi", ""));
  EXPECT_THAT(frames({.size = 1}, "\xff" + std::string(255, 'x')), ElementsAre(std::string(255, 'x')));
  EXPECT_THAT(frames({.size = 3, .byte_order = std::endian::little}, "\2\0\0hi"s), ElementsAre("hi"));
  EXPECT_THAT(frames({.size = 8}, "\0\0\0\0\0\0\0\2hi"s), ElementsAre("hi"));
  EXPECT_THAT(frames({.offset = 1, .size = 2, .adjustment = -3, .strip = 0}, "T\0\5hi"s), ElementsAre("T\0\5hi"s));

  EXPECT_THAT(frames({.size = 8}, std::string(8, '\xff')), ElementsAre("<corrupted>"));
  EXPECT_THAT(frames({.size = 1, .adjustment = -2}, "\1\3x"), ElementsAre("<corrupted>", "x"));
  EXPECT_THAT(frames({.size = 1, .strip = 3}, "\1x\3xyz"), ElementsAre("<corrupted>", "z"));
  EXPECT_THROW(LengthFieldDecoder({.size = 5}), std::invalid_argument);
  EXPECT_THROW(LengthFieldDecoder({.offset = 9, .max_frame_bytes = 12}), std::invalid_argument);
}

TEST(LengthField, ReportsALongFrameOnceAndGoesOn) {
  for (const bool fail_fast : {true, false}) {
    Desk desk(with<LengthFieldDecoder>(LengthField{.size = 1, .max_frame_bytes = 3, .fail_fast = fail_fast}));
    EXPECT_EQ(desk.feed("\3xy").size(), fail_fast ? 1U : 0U);
    EXPECT_THAT(desk.feed("z\2ok"), ElementsAre("<too long>", "ok"));
  }
}

TEST(LengthField, PrependsOnlyLengthsThatFit) {
  const auto written = [](const LengthPrefix& prefix, const std::string& body) {
    EmbeddedChannel<> channel(with<LengthFieldPrepender>(prefix));
    channel.write_outbound(body);
    std::string wire;
    while (const auto piece = channel.read_outbound()) wire += piece->text();
    return wire;
  };
  EXPECT_EQ(written({}, "hi"), "\0\0\0\2hi"s);
  EXPECT_EQ(written({.size = 2, .counts_itself = true, .byte_order = std::endian::little}, "hi"), "\4\0hi"s);
  EXPECT_EQ(written({.size = 1}, std::string(255, 'x')).size(), 256U);
  EXPECT_THROW(written({.size = 1}, std::string(256, 'x')), std::length_error);
  EXPECT_THROW(written({.adjustment = -3}, "hi"), std::length_error);
}

TEST(Lines, EndInEitherWayAndTheLimitLeavesTheEndingOut) {
  EXPECT_THAT(decoded(with<LineDecoder>(Lines{.max_line_bytes = 3}), "abc\r\na\rb\n\nabcd\nok\n"),
              ElementsAre("abc", "a\rb", "", "<too long>", "ok"));
  EXPECT_THAT(decoded(with<LineDecoder>(Lines{.strip_ending = false}), "a\r\nb\n"), ElementsAre("a\r\n", "b\n"));
  EXPECT_THAT(decoded(with<LineDecoder>(Lines{.max_line_bytes = 3}), "abcd"), IsEmpty());
  EXPECT_THAT(decoded(with<LineDecoder>(Lines{.max_line_bytes = 3, .fail_fast = true}), "abc\r"), IsEmpty());
}

TEST(Delimiters, TheShortestFrameWinsAndALongOneFailsFast) {
  EXPECT_THAT(decoded(with<DelimiterDecoder>(Delimiters{{"-", "=-="}}), "a=-=b-c=-d"), ElementsAre("a", "b", "c="));
  EXPECT_THAT(decoded(with<DelimiterDecoder>(Delimiters{.any_of = {"::"}, .strip_delimiter = false}), "a:b::"),
              ElementsAre("a:b::"));
  Desk desk(with<DelimiterDecoder>(Delimiters{{"::"}, 3}));
  EXPECT_THAT(desk.feed("abcd"), ElementsAre("<too long>"));
  desk.feed("efgh:");
  EXPECT_THAT(desk.feed(":ok::"), ElementsAre("<too long>", "ok"));
  EXPECT_THROW(DelimiterDecoder({{"a", ""}}), std::invalid_argument);
  EXPECT_THROW(FixedLengthDecoder(0), std::invalid_argument);
}

TEST(Decoders, GiveTheSameHoweverTheInputIsSplitOrPaused) {
  std::size_t frames = 0;
  std::size_t errors = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](std::size_t limit) -> std::size_t { return random() % limit; };
    const auto text = [&](std::string_view letters, std::size_t size) {
      std::string result(size, ' ');
      for (char& letter : result) letter = letters[below(letters.size())];
      return result;
    };
    const bool flag = below(2) == 0;
    const bool fail_fast = below(2) == 0;
    const std::pair<PipelineInitializer, std::string> cases[] = {
        {with<LineDecoder>(Lines{below(6), flag, fail_fast}), "ab\r\n"},
        {with<DelimiterDecoder>(
             Delimiters{{text("ab", 1 + below(4)), text("abc", 1 + below(3))}, below(6), flag, fail_fast}),
         "abcx"},
        {with<LengthFieldDecoder>(LengthField{below(2), 1 + below(2), static_cast<std::int64_t>(below(4)) - 2, below(5),
                                              3 + below(6), fail_fast, flag ? std::endian::big : std::endian::little}),
         "\0\0\0\0\0\0\1\2\7"s},
        {with<FixedLengthDecoder>(1 + below(9)), "abc"},
        {with<Words>(), "ab "}};
    const auto& [decoder, letters] = cases[seed % std::size(cases)];
    const std::string input = text(letters, 120);
    const Transcript whole = decoded(decoder, input);
    for (const std::size_t largest : {1U, 4U, 40U}) {
      ASSERT_EQ(decoded_in_pieces(decoder, input, largest, random), whole) << "seed " << seed;
    }
    for (const std::string& line : whole) ++(line.starts_with('<') ? errors : frames);
  }
  EXPECT_GT(frames, 2000U);
  EXPECT_GT(errors, 500U);
}

#if defined(__GLIBC__)
std::size_t heap() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

TEST(Decoders, KeepNeitherAClaimedSizeNorWhatTheySkip) {
  const std::string block(1 << 16, 'x');
  Desk claimed(with<LengthFieldDecoder>());
  Desk skipped(with<LengthFieldDecoder>());
  Desk line(with<LineDecoder>());
  const std::size_t before = heap();
  claimed.feed("\0\xff\0\0abc"s);
  for (int i = 0; i < 100; ++i) {
    skipped.feed(block);
    line.feed(block);
  }
  EXPECT_LT(heap(), before + 200'000);
  EXPECT_THAT(skipped.lines, ElementsAre("<too long>"));
  EXPECT_THAT(line.feed("\nok\n"), ElementsAre("<too long>", "ok"));
}

TEST(Decoders, UseALargeFramesRoomAgainAndLetGoOfItWhenTheLoopIsQuiet) {
  constexpr std::size_t size = 3 << 20;
  const std::string body = numbered_bytes(size);
  if (heap() < size) GTEST_SKIP() << "a sanitizer has replaced the allocator";
  Desk desk(with<LengthFieldDecoder>());
  const auto heap_after_a_frame = [&] {
    desk.feed("\0\x30\0\0"s);
    for (std::size_t at = 0; at < size; at += 100'000) desk.feed(std::string_view(body).substr(at, 100'000));
    EXPECT_TRUE(std::exchange(desk.lines, {}) == Transcript{body});
    return heap();
  };
  const std::size_t before = heap();
  const std::size_t kept = heap_after_a_frame();
  EXPECT_GT(kept, before + size);
  for (int frame = 0; frame < 3; ++frame) EXPECT_LT(heap_after_a_frame(), kept + 200'000);
  desk.channel.advance_time(5s);
  desk.channel.run_pending_tasks();
  EXPECT_LT(heap(), before + 200'000);
}
#endif

struct Framing : OnTransport {
  /// Echoes each frame or says `!` for a bad one, and takes orders to pause and to close.
  struct Obeys final : Handler<ByteView> {
    explicit Obeys(Framing& its_test) : test(its_test) {}
    void on_read(Context& context, ByteView frame) override {
      context.write(frame);
      if (frame == "close") context.close();
      if (frame != "pause") return;
      context.pause_reading();
      test.paused.set_success(context.channel());
    }
    void on_error(Context& context, const Failure& /*failure*/) override { context.write("!"); }
    Framing& test;
  };

  std::atomic<std::size_t> bursts_seen{0};
  std::atomic<std::size_t> bytes_seen{0};
  Promise<Channel> paused;
};
LOOPYARD_ON_EVERY_TRANSPORT(Framing);

TEST_P(Framing, OneReadWithoutAutoReadWaitsForAWholeFrame) {
  Peer& client = connect(listen(
      [this](Pipeline& pipeline) {
        struct Ask final : Handler<ByteView> {
          explicit Ask(std::atomic<std::size_t>& counter) : bursts(counter) {}
          void on_active(Context& context) override { context.read(); }
          void on_read_complete(Context& /*context*/) override { ++bursts; }
          void on_read(Context& context, ByteView line) override { context.write(line); }
          std::atomic<std::size_t>& bursts;
        };
        pipeline.emplace_back<LineDecoder>();
        pipeline.emplace_back<Ask>(bursts_seen);
      },
      {.auto_read = false}));
  client.channel().write("hel");
  ASSERT_TRUE(run_until([&] { return bursts_seen != 0; }));
  client.channel().write("lo\n");
  EXPECT_TRUE(hears(client, "hello"));
}

TEST_P(Framing, ADecoderStopsAtAPauseResumesWithoutTrafficAndStopsAtAClose) {
  Peer& client = connect(listen([this](Pipeline& pipeline) {
    pipeline.emplace_back<LineDecoder>();
    pipeline.emplace_back<Obeys>(*this);
  }));
  client.channel().write("pause\nheld\nclose\nnever\n");
  ASSERT_TRUE(hears(client, "pause"));
  const Channel server = paused.future().get();
  server.write("|");
  server.resume_reading();
  EXPECT_TRUE(becomes(client.saw_fin));
  EXPECT_EQ(client.heard(), "pause|heldclose");
}

TEST_P(Framing, TheLimitIsTheSameWholeAsOneByteToARead) {
  struct CountsBytes final : Handler<ByteView> {
    explicit CountsBytes(std::atomic<std::size_t>& counter) : bytes(counter) {}
    void on_read(Context& context, ByteView data) override {
      context.fire_read(data);
      bytes += data.size();
    }
    std::atomic<std::size_t>& bytes;
  };
  const Address server = listen([this](Pipeline& pipeline) {
    pipeline.emplace_back<CountsBytes>(bytes_seen);
    pipeline.emplace_back<LengthFieldDecoder>(LengthField{.size = 1, .max_frame_bytes = 4});
    pipeline.emplace_back<Obeys>(*this);
  });
  const std::string input = "\3one\4four\2ok";
  for (const std::size_t step : {input.size(), std::size_t{1}}) {
    Peer& client = connect(server);
    bytes_seen = 0;
    for (std::size_t at = 0; at < input.size(); at += step) {
      client.channel().write(input.substr(at, step));
      ASSERT_TRUE(run_until([&] { return bytes_seen == at + step; }));
    }
    EXPECT_TRUE(hears(client, "one!ok")) << client.heard();
  }
}

TEST_P(Framing, FramesOfEverySizeSurviveBackPressureAndSwaps) {
  Peer& client = connect(listen([](Pipeline& pipeline) {
                           pipeline.emplace_back<LengthFieldDecoder>(LengthField{.size = 3});
                           pipeline.emplace_back<LengthFieldPrepender>(LengthPrefix{.size = 3});
                           pipeline.emplace_back<Echo>();
                         }),
                         {.auto_read = false});
  std::string wire;
  for (std::size_t size = 0; size < 500'000; size = size * 5 / 4 + 1) {
    for (const int shift : {16, 8, 0}) wire += static_cast<char>(size >> shift);
    wire += numbered_bytes(size, wire.size());
  }
  client.channel().write(wire);
  client.channel().shutdown_output();
  swap_transport();
  ASSERT_GT(client.channel().queued_bytes(), 0U) << "it never backed up";
  client.channel().resume_reading();
  swap_transport();
  EXPECT_TRUE(hears(client, wire));
  EXPECT_TRUE(becomes(client.saw_fin));
}

}  // namespace framing_test
