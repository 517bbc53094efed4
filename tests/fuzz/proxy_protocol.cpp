#include <loopyard/proxy_protocol.hpp>

#include "stream.hpp"

namespace fuzz {
namespace {

const std::string signature = "\r\n\r\n\0\r\nQUIT\n"s;

std::string version_2(char command, char kind, const std::string& contents) {
  return signature + command + kind + to_big_endian(contents.size(), 2) + contents;
}

/// What a header says, as version 2 would say it.
std::string encoded(const ProxyHeader& header) {
  if (!header.is_relayed) return version_2(0x20, 0, "");
  const Family family = header.source.family;
  const std::size_t size = family == Family::ipv4 ? 4 : family == Family::ipv6 ? 16 : header.source.bytes.size();
  std::string contents(ByteView(header.source.bytes).first(size).text());
  contents += ByteView(header.destination.bytes).first(size).text();
  if (header.source.is_ip()) contents += to_big_endian(header.source.port * 65'536U + header.destination.port, 4);
  for (const ProxyHeader::Field& field : header.fields) {
    contents.append(to_big_endian(field.type, 1)).append(to_big_endian(field.value.size(), 2));
    contents.append(field.value.text());
  }
  return version_2(0x21, static_cast<char>(static_cast<int>(family) * 16 + 1), contents);
}

struct HeaderScribe final : ByteScribe {
  using ByteScribe::ByteScribe;

  void on_active(Context& context) override { pass.note(context, "active"s); }
  void on_user_event(Context& context, const std::any& event) override {
    const auto& header = std::any_cast<const ProxyHeader&>(event);
    pass.note(context, encoded(header));
    pass.note(context, client_address(context.channel()).to_string() + ' ' + header.destination.to_string());
  }
};

Pass::Handlers behind_proxy(std::size_t max_header_bytes) {
  return [=](Pipeline& pipeline, Pass& pass) {
    pipeline.emplace_back<ProxyProtocolDecoder>(ProxyProtocolLimits{.max_header_bytes = max_header_bytes});
    pipeline.emplace_back<HeaderScribe>(pass);
  };
}

bool check_proxy_protocol(std::string_view text) {
  StreamInput input(text);
  const auto limit = input.one_of<std::size_t>({4096, 16, 28, 60, 300});
  const std::string_view bytes = input.bytes();
  const bool is_text = bytes.starts_with('P');
  const std::size_t longest = is_text ? 107 : limit;

  const Outcome outcome = run_at_any_pace(behind_proxy(limit), input);
  if (outcome.events.empty() || outcome.events.front() != "active") {
    require(outcome.unframed.empty(), "no byte passes without a header", outcome.unframed);
    require(outcome.events.size() == (outcome.is_closed ? 1 : 0), "a refusal is one error and a close");
    require(outcome.is_closed || bytes.size() < longest, "no more than a header is waited for");
    return false;
  }
  const std::size_t size = is_text ? bytes.find("\r\n") + 2 : 16 + from_big_endian(bytes.substr(14, 2));
  require(size <= longest, "a header is within its limit");
  require(outcome.unframed == bytes.substr(size), "exactly what follows the header is passed on", outcome.unframed);
  require(outcome.events.size() == 3 && !outcome.is_closed, "a header is given once");
  require_same(Pass::run(behind_proxy(4096), outcome.events[1] + outcome.unframed), outcome, "a header round-trips");
  return true;
}

}  // namespace

Target proxy_protocol_target() {
  const auto seed = StreamInput::seed;
  const std::string ipv4 = "\xc0\0\2\1\xc0\0\2\2\x30\x39\0\x50"s;
  std::string paths = "/run/client";
  paths.resize(108);
  paths += "\0abstract"s;
  paths.resize(216);
  return {"proxy_protocol",
          check_proxy_protocol,
          {seed("", "PROXY TCP4 192.0.2.1 192.0.2.2 12345 80\r\nhello"), seed("", "PROXY UNKNOWN any\r\nhello"),
           seed("", "PROXY TCP6 2001:db8::1 ::ffff:192.0.2.2 1 65535\r\n"), seed("", "GET / HTTP/1.1\r\n"),
           seed("", "PROXY " + std::string(101, 'x')), seed("", version_2(0x20, 0, "") + "hello"),
           seed("", version_2(0x21, 0x11, ipv4 + "\1\0\2h2\4\0\1\0"s) + "hello"),
           seed("", version_2(0x21, 0x11, ipv4 + "\3\0\4sum?"s)), seed("", version_2(0x21, 0x31, paths)),
           seed("3", version_2(0x21, 0x22, std::string(36, '\1'))), seed("1", version_2(0x21, 0x11, ipv4))},
          {signature, "PROXY ", "TCP4 ", "TCP6 ", "UNKNOWN", "\r\n", "::", "65535", "255.", "\3\0\4"s}};
}

}  // namespace fuzz
