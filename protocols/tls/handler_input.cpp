#include <loopyard/tls.hpp>

#include "connection.hpp"

namespace loopyard {

void TlsHandler::on_read(Context& context, ByteView records) {
  if (stage_ != Stage::established) [[unlikely]] {
    start(context);
    if (stage_ == Stage::handshaking) shake_hands(context, records);
  }
  if (held_input_.empty()) {
    held_input_.append(decrypt(context, records));
  } else {
    held_input_.append(records);
    decrypt_held(context);
  }
  if (burst_ == Burst::none && context.is_reading()) burst_ = Burst::starved;
}

void TlsHandler::on_read_complete(Context& context) {
  count_input(context);
  const Burst burst = std::exchange(burst_, Burst::none);
  // Whoever asked for one read wanted plaintext, and has not had any yet.
  if (burst == Burst::starved) context.read();
  if (burst == Burst::fed) context.fire_read_complete();
  deliver_input_end(context);
}

void TlsHandler::on_read_resumed(Context& context) {
  context.fire_read_resumed();  // those that follow hold older input
  if (!held_input_.empty()) {
    decrypt_held(context);
    count_input(context);
    if (std::exchange(burst_, Burst::none) == Burst::fed) context.fire_read_complete();
  }
  deliver_input_end(context);
}

void TlsHandler::count_input(Context& context) const {
  context.hold_input(held_input_.capacity() + (connection_ ? connection_->gathered_bytes() : 0));
}

/// Gives a record at a time while the channel reads, and returns those that a pause has left.
ByteView TlsHandler::decrypt(Context& context, ByteView records) {
  using Step = tls::Connection::Step;
  const auto expects_more = [&] { return !records.empty() && stage_ == Stage::established && !peer_notified_; };
  is_decrypting_ = true;
  tls::Connection::Plaintext plaintext;
  while (expects_more() && context.is_reading()) {
    const Step step = connection_->decrypt(records, plaintext);
    if (step == Step::failed) fail(context, connection_->failure());
    if (step == Step::peer_closed) peer_notified_ = true;
    if (step != Step::done || output_ == Output::closing) continue;
    burst_ = Burst::fed;
    context.fire_read(ByteView(plaintext.bytes.data(), plaintext.size));
  }
  is_decrypting_ = false;
  send_gathered(context);
  return expects_more() ? records : ByteView();
}

void TlsHandler::decrypt_held(Context& context) {
  detail::HeldBytes held = std::exchange(held_input_, {});
  held.consume(held.size() - decrypt(context, held.view()).size());
  held.trim();
  held_input_ = std::move(held);
}

void TlsHandler::on_input_shutdown(Context& context) {
  if (context.channel().close_reason()) return;  // a read has failed, and handlers have heard
  if (stage_ < Stage::established) return fail(context, tls::plain_error(TlsErrc::handshake_cut_short));
  saw_fin_ = true;
  deliver_input_end(context);
}

/// Like the end of a plain stream, it waits behind all input and for the end of a pause.
void TlsHandler::deliver_input_end(Context& context) {
  if (!(peer_notified_ || saw_fin_) || end_delivered_ || output_ == Output::closing) return;
  if (stage_ != Stage::established || !held_input_.empty() || !context.is_reading()) return;
  end_delivered_ = true;
  if (peer_notified_ && context.allows_half_closure()) return context.fire_input_shutdown();
  if (!peer_notified_) {
    context.set_close_reason(TlsErrc::truncated);
    context.fire_error(tls::plain_error(TlsErrc::truncated));
  }
  context.channel().close();  // from the tail, so that replies which others hold go first
}

}  // namespace loopyard
