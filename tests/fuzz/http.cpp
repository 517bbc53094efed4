// Whatever the codec accepts, a strict reader of RFC 9112 must read the same way, or a request could be smuggled.

#include <algorithm>
#include <charconv>

#include <loopyard/http.hpp>

#include "stream.hpp"

namespace fuzz {
namespace {

using http::Part;

/// Reads requests within the limits, and gives each as `RequestScribe` notes it.
class StrictReader {
 public:
  StrictReader(std::string_view bytes, const http::ServerOptions& limits) : rest_(bytes), limits_(limits) {}

  /// Throws unless a valid request comes next.
  std::string next_request() {
    if (rest_.starts_with("\r\n")) take(rest_, 2);
    const std::size_t start = rest_.size();
    std::string_view line = take_line(limits_.max_request_line_bytes);
    const std::string_view method = take(line, line.find(' '));
    const std::string_view target = take(line, line.rfind(' '));
    require(is_token(method) && (line == " HTTP/1.1" || line == " HTTP/1.0"), "a request line is valid", line);
    require(target.size() > 1 && is_text(target) && target.find_last_of(" \t") == 0, "a target is one word", target);

    std::vector<http::Header> fields;
    std::string request = std::string(method).append(target) + '\n' + take_fields(fields);
    require(start - rest_.size() <= limits_.max_head_bytes, "a head is within its limit");
    const std::string body = take_body(http::Headers(fields));
    require(body.size() <= (limits_.streams ? limits_.max_streamed_body_bytes : limits_.max_body_bytes),
            "a body is within its limit");
    request += body + '\n';
    if (http::Headers(fields).count("Transfer-Encoding") == 0) return request;

    const std::size_t trailers_start = rest_.size();
    fields.clear();
    request += take_fields(fields);
    require(trailers_start - rest_.size() - 2 <= limits_.max_trailer_bytes, "trailers are within their limit");
    return request;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  static bool is_text(std::string_view text) {
    return std::ranges::all_of(text, [](unsigned char byte) { return byte == '\t' || (byte >= ' ' && byte != 127); });
  }

  static bool is_token(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](unsigned char byte) {
      return std::isalnum(byte) != 0 || std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(byte)) < 16;
    });
  }

  static std::string_view trimmed(std::string_view text) {
    take(text, text.find_first_not_of(" \t"));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
  }

  static std::size_t number(std::string_view digits, int base) {
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    require(error == std::errc() && end == digits.data() + digits.size(), "a size is a number", digits);
    return value;
  }

  std::string_view take_exactly(std::size_t size) {
    require(size <= rest_.size(), "a request is complete");
    return take(rest_, size);
  }

  std::string_view take_line(std::size_t limit = SIZE_MAX) {
    const std::string_view line = take_exactly(rest_.find("\r\n"));
    take(rest_, 2);
    require(is_text(line), "a line holds no control character", line);
    require(line.size() + 2 <= limit, "a line is within its limit", line);
    return line;
  }

  std::string take_fields(std::vector<http::Header>& fields) {
    std::string text;
    for (std::string_view line; !(line = take_line()).empty();) {
      const std::string_view name = take(line, line.find(':'));
      require(is_token(name) && take(line, 1) == ":", "a field starts with its name", name);
      fields.push_back({name, trimmed(line)});
      text.append(name).append(":").append(fields.back().value) += '\n';
    }
    require(fields.size() <= limits_.max_headers, "fields are within their limit");
    return text;
  }

  std::string take_body(const http::Headers& headers) {
    const std::size_t lengths = headers.count("Content-Length");
    const std::size_t codings = headers.count("Transfer-Encoding");
    require(lengths + codings <= 1 && headers.count("Host") <= 1, "a request has one framing and one host");
    if (codings == 0) return std::string(take_exactly(lengths == 0 ? 0 : number(headers["Content-Length"], 10)));
    require(http::same_token(headers["Transfer-Encoding"], "chunked"), "the only coding is chunked");
    for (std::string body;;) {
      const std::string_view line = take_line(limits_.max_chunk_line_bytes);
      const std::string_view digits = line.substr(0, line.find(';'));
      const std::size_t size = number(digits.substr(0, digits.find_last_not_of(" \t") + 1), 16);
      if (size == 0) return body;
      body += take_exactly(size);
      require(take_exactly(2) == "\r\n", "a chunk ends where it said");
    }
  }

  std::string_view rest_;
  const http::ServerOptions& limits_;
};

/// Notes and answers each request once it is complete, and grants every upgrade.
class RequestScribe final : public http::Handler {
 public:
  explicit RequestScribe(Pass& pass) : pass_(pass) {}

  void on_request(Context& context, const http::Request& borrowed) override {
    const http::OwnedRequest request = borrowed.to_owned();
    body_ += request->body.text();
    if (request->part == Part::head || request->part == Part::piece) return pass_.maybe_pause(context);

    pass_.note(context, std::string(request->method).append(" ").append(request->target) + '\n' +
                            listed(request->headers) + std::exchange(body_, {}) + '\n' + listed(request->trailers));
    pass_.sooner_or_later([this, request, later = context.retain()] { later->write(answer(request)); });
  }

  void on_error(Context& context, const Failure& failure) override { pass_.note(context, failure); }

 private:
  static std::string listed(const http::Headers& fields) {
    std::string text;
    for (const http::Header& field : fields) text.append(field.name).append(":").append(field.value) += '\n';
    return text;
  }

  [[nodiscard]] http::Response answer(const http::Request& request) const {
    if (!request.exchange.may_upgrade || request.path() == "/decline") {
      return request.reply().header("Query", request.query()).body(request.path());
    }
    return request.reply(request.method == "CONNECT" ? 200 : 101).upgrade([&pass = pass_](Pipeline& pipeline) {
      pipeline.emplace_back<ByteScribe>(pass);
    });
  }

  Pass& pass_;
  std::string body_;
};

bool check_http(std::string_view text) {
  StreamInput input(text);
  http::ServerOptions options;
  if (input.flag()) options.streams = [](const http::Request& /*request*/) { return true; };
  options.max_request_line_bytes = input.one_of<std::size_t>({16 << 10, 20, 48});
  options.max_head_bytes = input.one_of<std::size_t>({64 << 10, 32, 96});
  options.max_headers = input.one_of<std::size_t>({256, 1, 3});
  options.max_chunk_line_bytes = input.one_of<std::size_t>({4 << 10, 3, 12});
  options.max_trailer_bytes = input.one_of<std::size_t>({16 << 10, 0, 12});
  options.max_body_bytes = input.one_of<std::size_t>({16 << 20, 0, 8});
  options.max_streamed_body_bytes = input.one_of<std::size_t>({16 << 20, 0, 12});
  options.max_pipelined = input.one_of<std::uint32_t>({128, 1, 2});

  const Outcome outcome = run_at_any_pace(
      [&](Pipeline& pipeline, Pass& pass) {
        pipeline.emplace_back<http::ServerCodec>(options);
        pipeline.emplace_back<RequestScribe>(pass);
      },
      input);
  StrictReader reader(input.bytes(), options);
  for (const std::string& request : outcome.events) {
    require(request == reader.next_request(), "a strict reader finds the same request", request);
  }
  require(outcome.unframed.empty() || outcome.unframed == reader.rest(), "an upgrade gets all that follows it");
  return !outcome.events.empty();
}

}  // namespace

Target http_target() {
  const auto seed = StreamInput::seed;
  const std::string get = "GET /a?b HTTP/1.1\r\nHost: h\r\n\r\n";
  const std::string post = "POST / HTTP/1.1\r\nHost: h\r\n";
  const std::string chunked =
      post + "Transfer-Encoding: chunked\r\n\r\n3;a=\"b\"\r\none\r\nA\r\n0123456789\r\n0\r\nT: v\r\n\r\n";
  const std::string upgrade = " HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: u\r\n\r\n";
  return {"http",
          check_http,
          {seed("000000001", get + get + "\r\n" + get), seed("", post + "Content-Length: 4\r\n\r\nbody" + get),
           seed("", chunked + get), seed("1", chunked + get), seed("12222222", chunked), seed("011", get + post),
           seed("1", post + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\nhi"),
           seed("", "HEAD http://h/p HTTP/1.0\r\nConnection: keep-alive\r\nA:\r\n\r\nGET * HTTP/1.0\r\n\r\n" + get),
           seed("", "GET /decline" + upgrade + "GET /" + upgrade + "other bytes"),
           seed("", "CONNECT h:1 HTTP/1.1\r\nHost: h\r\n\r\ntunnel"), seed("", post + "A: folded\r\n b\r\n\r\n")},
          {"\r\n",
           "\r\n\r\n",
           " HTTP/1.1\r\n",
           " HTTP/1.0\r\n",
           "Host: h\r\n",
           "Content-Length: ",
           "Transfer-Encoding: ",
           "chunked",
           "gzip, ",
           "Connection: ",
           "Proxy-Connection: ",
           "close",
           "keep-alive",
           "upgrade",
           "Upgrade: u\r\n",
           "Expect: 100-continue\r\n",
           "0\r\n\r\n",
           ";a=\"\\",
           "ffffffffffffffff",
           "18446744073709551616",
           "/decline",
           "\0"s,
           "\t",
           "\x7f"}};
}

}  // namespace fuzz
