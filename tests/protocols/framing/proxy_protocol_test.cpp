#include <loopyard/delimited.hpp>
#include <loopyard/proxy_protocol.hpp>

#include "transcript.hpp"

namespace framing_test {

/// Turns the header into a line, and pauses if asked.
struct HeaderReporter final : Handler<ByteView> {
  explicit HeaderReporter(bool pause = false) : pauses(pause) {}

  void on_active(Context& context) override {
    const ProxyHeader header = ProxyHeader::of(context.channel()).value();
    std::string line = "v" + std::to_string(header.version);
    if (header.is_relayed) line += " " + header.source.to_string() + " " + header.destination.to_string();
    for (const auto& field : header.fields)
      line += " " + std::to_string(field.type) + "=" + std::string(field.value.text());
    EXPECT_EQ(client_address(context.channel()),
              header.is_relayed ? header.source : context.channel().remote_address());
    context.fire_read(line + "\n");
    if (pauses) context.pause_reading();
  }

  bool pauses;
};

void read_proxy_header(Pipeline& pipeline) {
  pipeline.emplace_back<ProxyProtocolDecoder>(ProxyProtocolLimits{.max_header_bytes = 300});
  pipeline.emplace_back<HeaderReporter>();
  pipeline.emplace_back<LineDecoder>();
}

std::string binary_header(std::string_view command_and_kind, const std::string& contents) {
  return "\r\n\r\n\0\r\nQUIT\n"s.append(command_and_kind) + static_cast<char>(contents.size() >> 8) +
         static_cast<char>(contents.size()) + contents;
}

TEST(ProxyProtocol, ReadsOrRefusesEachHeaderHoweverItIsSplit) {
  const std::string ipv4 = "\x0a\0\0\1\x0a\0\0\2\x30\x39\x01\xbb"s;
  const std::string ipv6 = std::string(15, '\0') + "\1" + std::string(15, '\0') + "\2\0\1\0\2"s;
  const std::string paths = "/a" + std::string(106, '\0') + "\0b"s + std::string(106, '\0');
  const std::string bad = "<corrupted>";
  const std::pair<std::string, std::string> cases[] = {
      {"PROXY TCP4 10.0.0.1 10.0.0.2 65535 0\r\n", "v1 10.0.0.1:65535 10.0.0.2:0"},
      {"PROXY TCP6 2001:DB8::1 ::2 1 2\r\n", "v1 [2001:db8::1]:1 [::2]:2"},
      {"PROXY UNKNOWN\r\n", "v1"},
      {"PROXY UNKNOWN " + std::string(91, 'f') + "\r\n", "v1"},
      {"PROXY UNKNOWN " + std::string(92, 'f') + "\r\n", "<too long>"},
      {"GET / HTTP/1.1\r\n", bad},
      {"PROXY UDP4 10.0.0.1 10.0.0.2 1 2\r\n", bad},
      {"PROXY TCP4 10.0.0.01 10.0.0.2 1 2\r\n", bad},
      {"PROXY TCP4 10.0.0.1 ::1 1 2\r\n", bad},
      {"PROXY TCP6 10.0.0.1 ::1 1 2\r\n", bad},
      {"PROXY TCP4 10.0.0.1 10.0.0.2 01 2\r\n", bad},
      {"PROXY TCP4 10.0.0.1 10.0.0.2 65536 2\r\n", bad},
      {"PROXY TCP4 10.0.0.1  10.0.0.2 1 2\r\n", bad},
      {"PROXY TCP4 10.0.0.1 10.0.0.2 1 2 \r\n", bad},
      {"PROXY TCP4 10.0.0.1 10.0.0.2 1\r\n", bad},
      {binary_header("\x21\x11", ipv4), "v2 10.0.0.1:12345 10.0.0.2:443"},
      {binary_header("\x21\x21", ipv6 + "\2\0\2hi\4\0\1x"s), "v2 [::1]:1 [::2]:2 2=hi"},
      {binary_header("\x21\x31", paths), "v2 unix:/a unix:@b"},
      {binary_header("\x21\x11", ipv4 + "\3\0\4\x49\x27\x7a\x57"s), "v2 10.0.0.1:12345 10.0.0.2:443"},
      {binary_header("\x21\x11", ipv4 + "\3\0\4\0\0\0\0"s), bad},
      {binary_header("\x20\xff", "ignored"), "v2"},
      {binary_header("\x21\0"s, "ignored"), "v2"},
      {binary_header("\x22\x11", ipv4), bad},
      {binary_header("\x11\x11", ipv4), bad},
      {binary_header("\x21\x41", ipv4), bad},
      {binary_header("\x21\x13", ipv4), bad},
      {binary_header("\x21\x21", ipv4), bad},
      {binary_header("\x21\x11", ipv4 + "\2\0\3hi"s), bad},
      {binary_header("\x20\0"s, std::string(285, 'x')), "<too long>"}};
  std::mt19937 random(1);
  for (const auto& [header, outcome] : cases) {
    const Transcript expected = outcome.starts_with('<') ? Transcript{outcome} : Transcript{outcome, "a", "b"};
    EXPECT_EQ(decoded(read_proxy_header, header + "a\nb\n"), expected) << header;
    for (const std::size_t largest : {1U, 9U, 200U}) {
      EXPECT_EQ(decoded_in_pieces(read_proxy_header, header + "a\nb\n", largest, random), expected) << header;
    }
  }
}

TEST(ProxyProtocol, KeepsLeftoversThroughAPauseThenRemovesItself) {
  Desk desk([](Pipeline& pipeline) {
    pipeline.emplace_back<ProxyProtocolDecoder>();
    pipeline.emplace_back<HeaderReporter>(true);
  });
  EXPECT_THAT(desk.feed("PROXY UNKNOWN\r\nrest"), ElementsAre("v1\n"));
  desk.channel.advance_time(1h);
  desk.resume();
  EXPECT_THAT(desk.lines, ElementsAre("v1\n", "rest"));
  desk.channel.run([&] { EXPECT_EQ(desk.channel.channel().pipeline().find<ProxyProtocolDecoder>(), nullptr); });
}

TEST(ProxyProtocol, ClosesWhenTheHeaderIsLateThoughBytesTrickleIn) {
  Desk desk(read_proxy_header);
  desk.channel.advance_time(9s);
  EXPECT_THAT(desk.feed("PROXY "), IsEmpty());
  desk.channel.advance_time(1s);
  desk.channel.run_pending_tasks();
  EXPECT_THAT(desk.lines, ElementsAre(HasSubstr("did not arrive in time")));
  EXPECT_FALSE(desk.channel.channel().is_open());
}

}  // namespace framing_test
