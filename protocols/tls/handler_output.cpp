#include <loopyard/tls.hpp>

#include "connection.hpp"

// Writes are gathered into full records, and records into batches. Whatever is left of either is passed on at the end
// of the read that caused it, or of the task phase.

namespace loopyard {
namespace {

/// A send costs far more than a copy, so records go to the socket this much at a time.
constexpr std::size_t batch_bytes = 4 * tls::record_bytes;

std::size_t cap_of(const ContextBase& context) { return context.channel().options().max_queued_bytes; }

}  // namespace

void TlsHandler::on_write(Context& context, ByteView data) {
  if (output_ != Output::open || stage_ == Stage::over || data.empty()) return;
  if (stage_ != Stage::established) return hold(context, data);
  send_soon(context);
  if (gathered_.size() + data.size() < tls::record_bytes) return gathered_.append(data);
  write_large(context, data);
}

void TlsHandler::send_soon(Context& context) {
  if (!is_decrypting_ && !std::exchange(flush_is_due_, true)) context.flush_later();
}

void TlsHandler::hold(Context& context, ByteView data) {
  if (gathered_.size() > cap_of(context)) return cut_off(context, Errc::too_much_queued);
  gathered_.append(data);
  context.hold_output(gathered_.size());
}

/// With what has been gathered, `data` fills at least one record.
void TlsHandler::write_large(Context& context, ByteView data) {
  // The cap lets one write of any size through, so one that comes near it is passed on as one.
  const std::size_t queued_after = context.channel().queued_bytes() + data.size() + data.size() / 64 + 2 * batch_bytes;
  const bool is_divisible = queued_after < cap_of(context);

  if (!gathered_.empty()) {
    const ByteView filling = data.first(tls::record_bytes - gathered_.size());
    gathered_.append(filling);
    data = data.skip(filling.size());
    if (!seal(context, gathered_.view())) return;
    gathered_ = {};
  }
  if (!is_divisible) {
    if (seal(context, data)) send_records(context);
    return;
  }
  while (stage_ == Stage::established) {
    if (connection_->output().size() >= batch_bytes) send_records(context);
    if (data.size() < tls::record_bytes) break;
    if (!seal(context, data.first(tls::record_bytes))) return;
    data = data.skip(tls::record_bytes);
  }
  if (!data.empty()) gathered_.append(data);
}

bool TlsHandler::seal(Context& context, ByteView data) {
  if (connection_->encrypt(data)) return true;
  fail(context, connection_->failure());
  return false;
}

void TlsHandler::send_gathered(Context& context) {
  if (stage_ != Stage::established) return;
  if (!gathered_.empty() && seal(context, gathered_.view())) gathered_ = {};
  const std::vector<Promise<void>> promises = std::exchange(unconfirmed_, {});
  send_records(context);
  for (const Promise<void>& written : promises) context.confirm(written);
}

void TlsHandler::send_records(Context& context) {
  if (connection_->output().empty()) return;
  const detail::Buffer records = std::exchange(connection_->output(), {});
  context.write(records.view());
}

void TlsHandler::on_confirm(Context& context, const Promise<void>& written) {
  if (stage_ == Stage::over) return context.confirm(written);  // the closed channel gives its reason
  if (output_ != Output::open) {
    written.try_failure(output_ == Output::closing ? Errc::channel_closed : Errc::output_shut_down);
    return;
  }
  unconfirmed_.push_back(written);
  if (stage_ == Stage::established) send_soon(context);
}

void TlsHandler::on_flush(Context& context) {
  flush_is_due_ = false;
  send_gathered(context);
  context.flush();
}

void TlsHandler::on_shutdown_output(Context& context) {
  if (output_ != Output::open) return;
  output_ = Output::shutting_down;
  end_output(context);
}

void TlsHandler::on_close(Context& context) {
  if (std::exchange(output_, Output::closing) == Output::closing) return;
  start(context);
  const bool is_unheard = !connection_ && gathered_.empty();
  if (stage_ == Stage::waiting || (stage_ == Stage::handshaking && is_unheard)) {
    context.close();
    return give_up(context, Errc::channel_closed);
  }
  if (limits_.close_timeout != Duration::zero()) {
    context.schedule([this, &context] { cut_off(context, TlsErrc::close_timed_out); }, limits_.close_timeout);
  }
  end_output(context);
}

/// Sends all that was written, then close_notify, then FIN. It never waits for the peer's close_notify.
void TlsHandler::end_output(Context& context) {
  send_gathered(context);
  if (stage_ != Stage::established || close_notice_ == Notice::awaiting_room) return;
  if (close_notice_ == Notice::sent || context.channel().queued_bytes() <= cap_of(context)) {
    return notify_close(context);
  }
  // Behind one very large write, the notice would break the cap.
  close_notice_ = Notice::awaiting_room;
  const Promise<void> taken = context.channel().make_promise();
  taken.future().add_listener([this, kept = context.retain()](const Future<void>& outcome) {
    if (outcome.is_success() && stage_ == Stage::established) notify_close(*kept);
  });
  context.confirm(taken);
}

void TlsHandler::notify_close(Context& context) {
  if (std::exchange(close_notice_, Notice::sent) != Notice::sent) {
    if (!connection_->notify_close()) return fail(context, connection_->failure());
    send_records(context);
  }
  if (output_ == Output::closing) return context.close();
  context.shutdown_output();
}

}  // namespace loopyard
