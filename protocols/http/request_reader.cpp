#include "request_reader.hpp"

#include <cctype>
#include <limits>
#include <optional>
#include <string>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/version.hpp>

#include <loopyard/detail/buffer.hpp>
#include <loopyard/http/field_lines.hpp>

namespace loopyard::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::http::field;

constexpr std::string_view line_end = "\r\n";

std::string_view plain(beast::string_view text) { return {text.data(), text.size()}; }

bool is_last_chunk(std::string_view line) {
  return line.starts_with('0') && std::isxdigit(static_cast<unsigned char>(line[line.find_first_not_of('0')])) == 0;
}

std::size_t refuse(Reading& reading, Refusal refusal) {
  reading.refusal = refusal;
  return 0;
}

}  // namespace

/// Beast's parser, and the checks that it lacks.
class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  Parser(const ServerOptions& options, Reading& reading) : options_(options), reading_(&reading) {
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  /// Returns how many bytes were used. What it finds goes into `reading`.
  std::size_t parse(std::string_view input, Reading& reading) {
    reading_ = &reading;
    error_code error;
    const std::size_t used = put(boost::asio::const_buffer(input.data(), input.size()), error);
    if (error && !reading.refusal) reading.refusal = explain(error, input);
    return used;
  }

  std::uint64_t chunk_left = 0;

 private:
  static Refusal explain(error_code error, std::string_view input) {
    if (error == beast::http::error::body_limit) return {413, "the body is too large"};
    if (error != beast::http::error::bad_version) return {400, "the request is malformed"};
    const std::string_view line = input.substr(0, input.find(line_end));
    const std::string_view version = line.substr(line.rfind(' ') + 1);
    const bool is_other = version.size() == 8 && version.starts_with("HTTP/") && !version.starts_with("HTTP/1");
    return is_other ? Refusal{505, "only HTTP/1.0 and HTTP/1.1 are spoken"} : Refusal{400, "the version is malformed"};
  }

  void refuse(error_code& error, int status, const char* reason) {
    reading_->refusal = {status, reason};
    error = beast::http::error::bad_value;
  }

  void on_request_impl(beast::http::verb verb, beast::string_view method, beast::string_view target, int version,
                       error_code& /*error*/) override {
    Request& request = reading_->request;
    request.method = plain(method);
    request.target = plain(target);
    request.exchange.is_head = request.method == "HEAD";
    request.exchange.is_http_1_0 = version == 10;
    request.exchange.may_upgrade = verb == beast::http::verb::connect;
  }

  void on_field_impl(field known, beast::string_view name, beast::string_view value, error_code& error) override {
    // Beast joins a folded value, which then starts elsewhere than on its name's line.
    const char* start = name.end() + 1;
    while (*start == ' ' || *start == '\t') ++start;
    if (start != value.data()) return refuse(error, 400, "a header is folded");
    if (reading_->fields.size() == options_.max_headers) return refuse(error, 431, "there are too many headers");
    reading_->fields.emplace_back(Header{plain(name), plain(value)});

    if (known == field::host) {
      ++hosts_;
    } else if (known == field::content_length) {
      if (std::exchange(has_length_, true) || plain(value).find_first_not_of("0123456789") != std::string_view::npos) {
        refuse(error, 400, "Content-Length must be one number");
      }
    } else if (known == field::transfer_encoding) {
      is_plain_chunked_ = !std::exchange(has_coding_, true) && same_token(plain(value), "chunked");
    } else if (known == field::expect && !reading_->request.exchange.is_http_1_0) {
      if (!same_token(plain(value), "100-continue")) return refuse(error, 417, "only 100-continue can be expected");
      reading_->expects_continue = true;
    }
  }

#if BOOST_VERSION >= 109000  // Before that, trailers come to on_field_impl.
  void on_trailer_field_impl(field known, beast::string_view name, beast::string_view value,
                             error_code& error) override {
    on_field_impl(known, name, value, error);
  }
#endif

  void on_header_impl(error_code& error) override {
    Exchange& exchange = reading_->request.exchange;
    if (hosts_ > 1 || (hosts_ == 0 && !exchange.is_http_1_0)) return refuse(error, 400, "there must be one Host");
    if (has_coding_) {
      if (has_length_ || exchange.is_http_1_0 || !chunked()) return refuse(error, 400, "the body's end is ambiguous");
      if (!is_plain_chunked_) return refuse(error, 501, "the only transfer coding is chunked");
    }
    // What follows a CONNECT that is refused may have been meant for the tunnel, and must not be read as a request.
    exchange.keep_alive = keep_alive() && reading_->request.method != "CONNECT";
    exchange.may_upgrade = exchange.may_upgrade || (upgrade() && !exchange.is_http_1_0);
    reading_->request.headers = Headers({reading_->fields.data(), reading_->fields.size()});
  }

  std::size_t on_body_impl(beast::string_view bytes, error_code& /*error*/) override {
    reading_->request.body = plain(bytes);
    return bytes.size();
  }

  void on_chunk_header_impl(std::uint64_t size, beast::string_view /*extensions*/, error_code& /*error*/) override {
    chunk_left = size;
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, beast::string_view bytes, error_code& error) override {
    chunk_left -= bytes.size();
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int /*status*/, beast::string_view /*reason*/, int /*version*/, error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  const ServerOptions& options_;
  Reading* reading_;
  int hosts_ = 0;
  bool has_length_ = false;
  bool has_coding_ = false;
  bool is_plain_chunked_ = false;
};

std::string_view reason_phrase(int status) noexcept {
  const beast::http::status known = beast::http::int_to_status(static_cast<unsigned>(status));
  return known != beast::http::status::unknown ? plain(beast::http::obsolete_reason(known)) : "";
}

/// A request whose body did not come with its head, or comes in chunks, or is streamed.
struct RequestReader::Body {
  Body(std::string_view its_head, const ServerOptions& options) : text(its_head), parser(options, head) {
    parser.parse(text, head);
  }

  std::string text;
  Reading head;
  Parser parser;
  loopyard::detail::Buffer gathered;
  bool is_streamed = false;
  bool follows_chunk = false;
};

struct RequestReader::Scan {
  std::size_t end = 0;  // zero until it is found
  Refusal refusal{};
};

RequestReader::RequestReader() noexcept = default;
RequestReader::~RequestReader() = default;

std::size_t RequestReader::gathered_bytes() const noexcept {
  return body_ ? body_->text.capacity() + body_->gathered.capacity() : 0;
}

void RequestReader::drop_gathered() noexcept {
  if (body_) body_->gathered = {};
}

bool RequestReader::owes_end() const noexcept { return is_in_body() && body_->parser.is_done(); }

void RequestReader::drop_body() noexcept {
  body_.reset();
  is_given_ = false;
}

std::size_t RequestReader::read_head(std::string_view input, const ServerOptions& options, Reading& reading) {
  // Some clients end a body with a line end too many.
  if (input.front() == '\r' && !skipped_blank_line_) [[unlikely]] {
    if (input.size() == 1) return 0;
    skipped_blank_line_ = input[1] == '\n';
    if (skipped_blank_line_) return line_end.size();
  }

  // A head that is all here and within both limits needs no search. Any other is tried this way only once.
  std::optional<Parser> parser(std::in_place, options, reading);
  const std::size_t lesser_limit = std::min(options.max_request_line_bytes, options.max_head_bytes);
  std::size_t size = scanned_ == 0 ? parser->parse(input.substr(0, lesser_limit), reading) : 0;
  if (size == 0 || reading.refusal) [[unlikely]] {
    reading = {};
    const Scan head = find_head(input, options);
    if (head.end == 0) return refuse(reading, head.refusal);
    size = parser.emplace(options, reading).parse(input.substr(0, head.end), reading);
    if (reading.refusal) return 0;
  }
  skipped_blank_line_ = false;
  if (parser->is_done()) [[likely]] {
    reading.expects_continue = false;
    reading.begins = reading.gives = true;
    return size;
  }

  const bool is_streamed = options.streams && options.streams(reading.request);
  const std::uint64_t limit = is_streamed ? options.max_streamed_body_bytes : options.max_body_bytes;
  const std::uint64_t length = parser->content_length().value_or(0);
  if (length > limit) return refuse(reading, {413, "the body is too large"});
  reading.begins = true;
  if (!is_streamed && !reading.expects_continue && length != 0 && length <= input.size() - size) {
    reading.gives = true;
    reading.request.body = input.substr(size, length);
    return size + length;
  }
  body_ = std::make_unique<Body>(input.substr(0, size), options);
  body_->parser.body_limit(limit);
  body_->is_streamed = reading.gives = is_streamed;
  reading.request.part = Part::head;
  return size;
}

std::size_t RequestReader::read_body(std::string_view input, const ServerOptions& options, Reading& reading) {
  Body& body = *body_;
  reading.request = body.head.request;
  std::size_t used = 0;
  if (!body.parser.is_done()) {
    if (body.parser.chunked() && body.parser.chunk_left == 0) {
      const Scan line = find_chunk_line(input, options);
      if (line.end == 0) return refuse(reading, line.refusal);
      input = input.substr(0, line.end);
      body.follows_chunk = true;
    }
    used = body.parser.parse(input, reading);
    if (reading.refusal) return 0;
  }

  Request& request = reading.request;
  request.trailers = Headers({reading.fields.data(), reading.fields.size()});
  if (body.is_streamed && !request.body.empty()) {
    reading.gives = true;
    request.part = Part::piece;
    return used;
  }
  body.gathered.append(request.body);
  request.body = body.gathered.view();
  request.part = body.is_streamed ? Part::end : Part::whole;
  is_given_ = reading.gives = body.parser.is_done();
  return used;
}

RequestReader::Scan RequestReader::find_head(std::string_view input, const ServerOptions& options) {
  if (first_line_ == 0) {
    // Another protocol, such as TLS, may never send a line end.
    if (!detail::may_stand(detail::in_name, input.substr(0, 1))) return {0, {400, "this is no HTTP request"}};
    const std::size_t limit = std::min(options.max_request_line_bytes, options.max_head_bytes);
    const Scan line = find_line_end(input, limit, false, {414, "the request line is too long"});
    if (line.end == 0) return line;
    first_line_ = scanned_ = line.end;
  }
  const Scan head = find_line_end(input, options.max_head_bytes, true, {431, "the head is too large"});
  if (head.end != 0) first_line_ = 0;
  return head;
}

/// With the line end of the chunk before it, and with the trailers if it is the last.
RequestReader::Scan RequestReader::find_chunk_line(std::string_view input, const ServerOptions& options) {
  const std::size_t start = body_->follows_chunk ? line_end.size() : 0;
  if (input.size() < start) return {};
  if (!input.starts_with(line_end.substr(0, start))) return {0, {400, "a chunk is longer than it said"}};
  input.remove_prefix(start);
  if (first_line_ == 0) {
    const Scan line = find_line_end(input, options.max_chunk_line_bytes, false, {413, "a chunk's line is too long"});
    if (line.end == 0) return line;
    // Beast lets any byte stand between quotes.
    if (!detail::may_stand(detail::in_value, input.substr(0, line.end - line_end.size()))) {
      return {0, {400, "a chunk's line has a control character"}};
    }
    if (!is_last_chunk(input.substr(0, line.end))) return {start + line.end};
    first_line_ = scanned_ = line.end;
  }
  const std::size_t limit = first_line_ + std::min(options.max_trailer_bytes, SIZE_MAX / 2) + line_end.size();
  const Scan trailers = find_line_end(input, limit, true, {431, "the trailers are too large"});
  if (trailers.end == 0) return trailers;
  first_line_ = 0;
  return {start + trailers.end};
}

/// Searches on from where the last call stopped, so that each byte is looked at once.
RequestReader::Scan RequestReader::find_line_end(std::string_view input, std::size_t limit, bool of_blank_line,
                                                 Refusal too_long) {
  input = input.substr(0, limit);
  for (std::size_t at = input.find('\n', scanned_); at != std::string_view::npos; at = input.find('\n', at + 1)) {
    if (at == 0 || input[at - 1] != '\r') return {0, {400, "a line ends without a carriage return"}};
    if (of_blank_line && input[at - 2] != '\n') continue;
    scanned_ = 0;
    return {at + 1};
  }
  scanned_ = input.size();
  return {0, input.size() == limit ? too_long : Refusal()};
}

}  // namespace loopyard::http
