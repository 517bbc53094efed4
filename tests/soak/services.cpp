#include "services.hpp"

#include <loopyard/http.hpp>
#include <loopyard/idle.hpp>
#include <loopyard/length_field.hpp>
#include <loopyard/proxy_protocol.hpp>
#include <loopyard/websocket.hpp>

namespace soak {
namespace {

template <class Message>
struct Echo final : Handler<Message> {
  using Context = typename Handler<Message>::Context;

  void on_read(Context& context, Message message) override {
    // Now and then, as if another thread had just used the channel, so that the reply has to wait its turn.
    if (++reads % 3 == 0) context.channel().port().post([] {});
    context.write(message);
  }

  unsigned reads = 0;
};

struct DatagramEcho final : Handler<Datagram> {
  void on_read(Context& context, Datagram datagram) override { context.write(datagram.reply(datagram.data)); }
};

struct Greeter final : Handler<ByteView> {
  void on_active(Context& context) override {
    context.write(client_address(context.channel()).to_string());
    context.fire_active();
  }
};

/// Ends a connection that fails or falls idle. It is the peer that judges whether that was right.
class Usher final : public EventHandler {
 public:
  explicit Usher(Ledger& ledger) : ledger_(ledger) {}

  void on_writability_changed(Context& context) override {
    if (!context.is_writable() && context.channel().is_active()) ledger_.note("server backed up");
    context.fire_writability_changed();
  }
  void on_user_event(Context& context, const std::any& event) override {
    event.type() == typeid(Idle) ? context.close() : context.fire_user_event(event);
  }
  void on_error(Context& context, const Failure& failure) override {
    if (failure.code() == Errc::write_stalled) ledger_.note("server cut off a stalled peer");
    if (failure.code() == Errc::evicted) ledger_.note("server evicted a peer");
    context.close();
  }

 private:
  Ledger& ledger_;
};

void answer(http::Handler::Context& context, const http::Request& request, EventLoopGroup& elsewhere) {
  if (request.path() == "/") {
    const auto add_echo = [](Pipeline& pipeline) { pipeline.emplace_back<Echo<websocket::Message>>(); };
    return context.write(websocket::accept(request, add_echo).header("Date", fixed_date));
  }
  if (request.path() == "/stream") {
    context.write(request.reply().header("Date", fixed_date).stream());
    for (ByteView rest = request.body; !rest.empty(); rest = rest.skip(streamed_piece_bytes)) {
      context.write(request.exchange.piece(rest.first(streamed_piece_bytes)));
    }
    return context.write(request.exchange.end());
  }
  const auto reply = [channel = context.channel(), kept = request.to_owned()] {
    channel.write(kept->reply().header("Date", fixed_date).body(kept->body));
  };
  if (request.path() == "/now") return reply();
  try {
    elsewhere.execute(reply);
  } catch (const RejectedExecution&) {  // the whole engine is ending
    reply();
  }
}

}  // namespace

Future<Server> open_door(Scene& scene, const Door& door, ServerBootstrap bootstrap, EventLoopGroup& elsewhere) {
  const Duration timeout = door.is_impatient ? short_timeout : 1h;
  const PipelineInitializer add_http =
      http::serve([&elsewhere](http::Handler::Context& context,
                               const http::Request& request) { answer(context, request, elsewhere); },
                  {.max_pipelined = 4, .head_timeout = timeout, .body_timeout = timeout, .idle_timeout = timeout});

  const auto fill = [&scene, door, timeout, add_http](Pipeline& pipeline) {
    const Credentials& keys = scene.credentials;
    if (door.has_proxy_header) pipeline.emplace_back<ProxyProtocolDecoder>(ProxyProtocolLimits{.timeout = timeout});
    if (door.has_tls)
      pipeline.emplace_back<TlsHandler>(door.is_impatient ? keys.impatient_server : keys.patient_server);
    if (door.has_proxy_header) pipeline.emplace_back<Greeter>();
    if (door.service == Service::http) {
      add_http(pipeline);
    } else {
      pipeline.emplace_back<IdleDetector>(IdleTimes{.reader = 2 * timeout});
      if (door.service == Service::framed) {
        pipeline.emplace_back<LengthFieldDecoder>();
        pipeline.emplace_back<LengthFieldPrepender>();
      }
      pipeline.emplace_back<Echo<ByteView>>();
    }
    pipeline.emplace_back<Enrolled>(scene, scene.served, "a server's connection");
    pipeline.emplace_back<Usher>(scene.ledger);
  };

  const auto on_error = [&ledger = scene.ledger](const Failure& failure) {
    const bool is_expected = failure.code() == std::errc::too_many_files_open && ledger.was_short_since(0);
    is_expected ? ledger.note("no descriptor: accept") : ledger.fault(failure.message());
  };
  return bootstrap.child_pipeline(fill)
      .child_options({.stall_timeout = timeout})
      .option(SocketOption::send_buffer_bytes, socket_buffer_bytes)
      .option(SocketOption::receive_buffer_bytes, socket_buffer_bytes)
      .on_error(on_error)
      .bind("127.0.0.1:0");
}

Future<Channel> open_datagram_echo(Scene& scene, EventLoopGroup& workers) {
  return DatagramBootstrap(workers)
      .pipeline([&scene](Pipeline& pipeline) {
        pipeline.emplace_back<DatagramEcho>();
        pipeline.emplace_back<Usher>(scene.ledger);
      })
      .bind("127.0.0.1:0");
}

}  // namespace soak
