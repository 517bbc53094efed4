#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <loopyard/byte_decoder.hpp>
#include <loopyard/http/server_options.hpp>
#include <loopyard/reply_queue.hpp>

namespace loopyard::http {

class RequestReader;
class ResponseText;
struct Reading;

/// HTTP/1.1 for a server. It gives `Request`s, and takes the `Response`s made from them, in any order and from any
/// thread; they leave in the order of the requests. It answers bad input itself, and then closes.
class ServerCodec final : public ByteDecoder<Request, Response, ByteView> {
 public:
  /// Throws `std::invalid_argument` if `max_pipelined` is zero.
  explicit ServerCodec(ServerOptions options = {});
  ~ServerCodec() override;

  void on_added(Context& context) override;
  void on_removed(Context& context) override;
  void on_active(Context& context) override;
  void on_read_complete(Context& context) override;
  void on_read_resumed(Context& context) override;
  void on_input_shutdown(Context& context) override;
  void on_draining(Context& context) override;
  void on_write(Context& context, Response response) override;
  void on_confirm(Context& context, const Promise<void>& written) override;
  void on_shutdown_output(Context& context) override;
  void on_close(Context& context) override;

 private:
  friend bool is_writable(const ContextBase& context, const Exchange& exchange);

  struct Stream;
  enum class Wait : std::uint8_t { nothing, request, head, body };
  static constexpr Ticket no_ticket{UINT64_MAX};

  // Requests.
  std::size_t decode(Context& context, ByteView input) override;
  [[nodiscard]] std::size_t gathered_bytes() const noexcept override;
  void drop_gathered() noexcept override;
  void take(Context& context, Reading& reading);
  void give_owed_end(Context& context);
  void refuse(Context& context, int status, const char* reason);
  void invite_body(Context& context);
  void watch(Context& context);
  void arm(Context& context);
  void time_out(Context& context);

  // Responses.
  void write_head(Context& context, const Response& response);
  void write_more(Context& context, const Response& response);
  void give_up(Context& context, Response& failure);
  void put(Context& context, Ticket ticket, const ResponseText& text);
  void finish(Context& context, Ticket ticket);
  void end_after(Ticket ticket);
  void conclude(Context& context);
  [[nodiscard]] Stream* stream_of(Ticket ticket);

  /// Whether the connection ends before anything more for that request could be sent.
  [[nodiscard]] bool is_past_end(Ticket ticket) const noexcept {
    return ticket > last_ || (ticket == last_ && is_last_answered_);
  }

  ServerOptions options_;
  ReplyQueue<> replies_;
  std::unique_ptr<RequestReader> reader_;
  std::vector<Stream> streams_;                      // the responses that have begun and not ended
  std::shared_ptr<const PipelineInitializer> next_;  // what follows the last response, in place of a close
  Exchange latest_{no_ticket};
  Ticket last_ = no_ticket;  // the connection's last request, once that is known
  Future<void> timer_;
  TimePoint timer_due_ = never;
  TimePoint deadline_ = never;
  Wait wait_ = Wait::nothing;
  bool is_last_answered_ = false;
  bool is_giving_ = false;   // a handler is being called, so the connection's end waits for it to return
  bool may_switch_ = false;  // the bytes after the latest request may not be HTTP
  bool owes_continue_ = false;
  bool owes_draining_ = false;  // the handlers hear of it after the request that is arriving
  bool dropped_last_write_ = false;
};

/// Whether to write another piece of a streamed response now. After false, wait for `on_writability_changed`.
/// [loop thread]
[[nodiscard]] bool is_writable(const ContextBase& context, const Exchange& exchange);

/// Answers requests. If `on_request` throws, its exchange fails with a 500 and the exception goes to `on_error`.
class Handler : public loopyard::Handler<Request, Response> {
 public:
  virtual void on_request(Context& context, const Request& request) = 0;

  void on_read(Context& context, Request request) final {
    try {
      on_request(context, request);
    } catch (...) {
      context.write(request.exchange.fail());
      throw;
    }
  }
};

}  // namespace loopyard::http
