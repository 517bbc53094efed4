#include <loopyard/tls.hpp>

#include "connection.hpp"

// The handler's life: the handshake, and the ways in which it ends. Any call that leads to other handlers or to
// listeners can come back here, so each is made with the state in order, and never from inside OpenSSL.

namespace loopyard {
namespace {

constexpr const char* handshake_attribute = "loopyard.tls";

Error why_closed(const Channel& channel) {
  const std::error_code reason = channel.close_reason();
  return tls::plain_error(reason ? reason : Errc::channel_closed);
}

}  // namespace

Future<TlsSession> tls_handshake(const Channel& channel) {
  if (auto outcome = channel.attribute<Future<TlsSession>>(handshake_attribute)) return *outcome;
  throw Error("this channel has had no TlsHandler; ask once its pipeline has been put together");
}

TlsHandler::TlsHandler(const TlsServerContext& context) : server_(context), limits_(context.credentials()->limits()) {}

TlsHandler::TlsHandler(const TlsClientContext& context, std::string_view server_name) {
  const std::shared_ptr<const tls::Credentials> credentials = context.credentials();
  connection_ = std::make_unique<tls::Connection>(credentials, server_name);
  limits_ = credentials->limits();
}

TlsHandler::~TlsHandler() = default;

void TlsHandler::on_added(Context& context) {
  const Channel channel = context.channel();
  handshake_ = channel.make_promise<TlsSession>();
  handshake_->set_uncancellable();
  channel.set_attribute(handshake_attribute, handshake_->future());
  context.allow_half_closure();  // a FIN is for this handler to judge
  start(context);
}

void TlsHandler::on_active(Context& context) {
  start(context);
  context.fire_active();
}

void TlsHandler::on_inactive(Context& context) {
  if (stage_ != Stage::over) give_up(context, why_closed(context.channel()));
  context.fire_inactive();
}

void TlsHandler::on_removed(Context& context) {
  if (context.channel().is_open()) context.abort();
  if (stage_ != Stage::over) give_up(context, why_closed(context.channel()));
}

/// Begins the handshake, if it has not begun and the channel is connected.
void TlsHandler::start(Context& context) {
  if (stage_ != Stage::waiting || !context.channel().is_active()) return;
  stage_ = Stage::handshaking;
  context.read_while_paused(true);
  if (limits_.handshake_timeout != Duration::zero()) {
    handshake_timer_ = context.schedule([this, &context] { cut_off(context, TlsErrc::handshake_timed_out); },
                                        limits_.handshake_timeout);
  }
  ByteView nothing;
  if (connection_) shake_hands(context, nothing);
}

void TlsHandler::shake_hands(Context& context, ByteView& records) {
  using Step = tls::Connection::Step;
  try {
    if (!connection_) connection_ = std::make_unique<tls::Connection>(std::exchange(server_, {})->credentials());
    const Step step = connection_->shake_hands(records);
    if (step == Step::done) return establish(context);
    if (step == Step::needs_input) return send_records(context);
    fail(context, step == Step::failed ? connection_->failure() : tls::plain_error(TlsErrc::handshake_cut_short));
  } catch (...) {
    fail(context, Failure::current());
  }
}

void TlsHandler::establish(Context& context) {
  TlsSession session = connection_->session();
  stage_ = Stage::established;
  if (handshake_timer_.is_valid()) std::exchange(handshake_timer_, {}).cancel();
  context.read_while_paused(false);
  context.hold_output(0);
  send_gathered(context);
  if (handshake_) handshake_->try_success(session);
  if (stage_ != Stage::established) return;
  context.fire_user_event(std::move(session));
  if (output_ != Output::open) end_output(context);
}

void TlsHandler::cut_off(Context& context, std::error_code reason) {
  context.set_close_reason(reason);
  context.abort();
  fail(context, tls::plain_error(reason));
}

/// Closes in the orderly way, so that the peer gets OpenSSL's alert.
void TlsHandler::fail(Context& context, const Failure& failure) {
  if (stage_ == Stage::over) return;
  context.set_close_reason(failure.code() ? failure.code() : TlsErrc::protocol_error);
  if (connection_) send_records(context);
  context.close();
  give_up(context, failure);
  context.fire_error(failure);
}

void TlsHandler::give_up(Context& context, const Failure& failure) {
  stage_ = Stage::over;
  context.hold_output(0);
  gathered_ = {};
  held_input_ = {};
  if (handshake_timer_.is_valid()) std::exchange(handshake_timer_, {}).cancel();
  if (handshake_) handshake_->try_failure(failure);
  for (const Promise<void>& written : std::exchange(unconfirmed_, {})) written.try_failure(failure);
}

}  // namespace loopyard
