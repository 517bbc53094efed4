#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>

#include <loopyard/bytes.hpp>
#include <loopyard/channel.hpp>
#include <loopyard/http/field_lines.hpp>
#include <loopyard/http/headers.hpp>
#include <loopyard/reply_queue.hpp>

namespace loopyard::http {

class Response;

/// A request's claim on its answer. It borrows nothing: copy it, keep it and use it on any thread.
struct Exchange {
  Ticket ticket{};
  bool is_head = false;
  bool is_http_1_0 = false;
  bool keep_alive = true;
  bool may_upgrade = false;

  /// Throws `std::invalid_argument` unless `status` is from 100 to 599.
  [[nodiscard]] Response reply(int status = 200) const;

  /// What follows a reply with `stream()`: any number of pieces, then the end.
  template <class Body>
  [[nodiscard]] Response piece(Body&& body) const;
  [[nodiscard]] Response end() const;

  /// Gives up, however far the answer has got, and closes the connection. If it has not begun, the peer gets `status`;
  /// if it is being streamed, the peer sees it cut short; if it is complete, nothing happens.
  [[nodiscard]] Response fail(int status = 500) const;
};

/// An answer, or a piece of a streamed one. Make it from its request, and write it on the channel from any thread.
///
///     context.write(request.reply(404).header("Content-Type", "text/plain").body("Not here\n"));
class Response {
 public:
  /// Copies both. Throws `std::invalid_argument` if the name is no token, the value has a control character, or the
  /// field is the codec's own: `Content-Length`, `Transfer-Encoding` or `Connection`.
  /// It is inline so that the compiler can drop the checks of literals.
  [[gnu::always_inline]] Response& header(std::string_view name, std::string_view value) & {
    if (name.empty() || !detail::may_stand(detail::in_name, name) || !detail::may_stand(detail::in_value, value) ||
        same_token(name, "content-length") || same_token(name, "transfer-encoding") || same_token(name, "connection")) {
      refuse_header(name);
    }
    if (same_token(name, "date")) has_date_ = true;
    fields_.add(name, value);
    return *this;
  }
  [[gnu::always_inline]] Response&& header(std::string_view name, std::string_view value) && {
    return std::move(header(name, value));
  }

  /// Keeps a string, a vector or `Bytes`, by a copy or a move. A view or a literal is borrowed until it is written.
  template <class Body>
  Response& body(Body&& bytes) & {
    using Plain = std::remove_cvref_t<Body>;
    if constexpr (ByteRange<Plain> && !std::ranges::borrowed_range<Plain> && !std::is_same_v<Plain, ByteView>) {
      auto kept = std::make_shared<const Plain>(std::forward<Body>(bytes));
      body_ = *kept;
      owner_ = std::move(kept);
    } else {
      body_ = ByteView(bytes);
      owner_.reset();
    }
    return *this;
  }
  template <class Body>
  Response&& body(Body&& bytes) && {
    return std::move(body(std::forward<Body>(bytes)));
  }

  /// The body goes on in `Exchange::piece`s. They are sent as chunks, unless `length` gives the whole body's size.
  Response& stream(std::optional<std::uint64_t> length = {}) & noexcept {
    kind_ = Kind::stream_head;
    length_ = length.value_or(unknown_length);
    return *this;
  }
  Response&& stream(std::optional<std::uint64_t> length = {}) && noexcept { return std::move(stream(length)); }

  /// Closes the connection after this response.
  Response& close() & noexcept {
    exchange_.keep_alive = false;
    return *this;
  }
  Response&& close() && noexcept { return std::move(close()); }

  /// Ends HTTP on the connection. When this response has had its turn, the codec and every `http::Handler` leave the
  /// pipeline, `next` adds to it, and the bytes that came after the request go to the new handlers.
  /// Throws `std::invalid_argument` unless this is a 101 to an `Upgrade`, or a 2xx to a `CONNECT`.
  Response& upgrade(PipelineInitializer next) &;
  Response&& upgrade(PipelineInitializer next) && { return std::move(upgrade(std::move(next))); }

  [[nodiscard]] int status() const noexcept { return status_; }
  [[nodiscard]] const Exchange& exchange() const noexcept { return exchange_; }

  /// A copy that borrows nothing.
  [[nodiscard]] Response to_owned() const;
  [[nodiscard]] std::size_t weight() const noexcept { return sizeof *this + fields_.rest().size() + body_.size(); }

 private:
  friend struct Exchange;
  friend class ServerCodec;
  friend class ResponseText;

  enum class Kind : std::uint8_t { whole, stream_head, piece, end, failure };
  static constexpr std::uint64_t unknown_length = UINT64_MAX;

  Response(const Exchange& exchange, Kind kind, int status) noexcept
      : exchange_(exchange), status_(static_cast<std::uint16_t>(status)), kind_(kind) {}

  [[noreturn]] static void refuse_status(int status);
  [[noreturn]] static void refuse_header(std::string_view name);

  Exchange exchange_;
  std::uint64_t length_ = unknown_length;
  ByteView body_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const PipelineInitializer> next_;
  std::uint16_t status_;
  Kind kind_;
  bool has_date_ = false;
  detail::FieldLines fields_;
};

inline Response Exchange::reply(int status) const {
  if (status < 100 || status > 599) Response::refuse_status(status);
  return {*this, Response::Kind::whole, status};
}

template <class Body>
Response Exchange::piece(Body&& body) const {
  return Response(*this, Response::Kind::piece, 0).body(std::forward<Body>(body));
}

inline Response Exchange::end() const { return {*this, Response::Kind::end, 0}; }

inline Response Exchange::fail(int status) const {
  Response failure = reply(status).close();
  failure.kind_ = Response::Kind::failure;
  return failure;
}

}  // namespace loopyard::http
