#include <algorithm>

#include "channel/stream.hpp"
#include "support/report.hpp"

namespace loopyard::detail {
namespace {

/// From here up, a write that has nothing before it is cheaper to send than to copy.
constexpr std::size_t direct_write_bytes = 16 << 10;

/// Small writes are gathered up to this much, or the high water mark if that is less.
constexpr std::size_t most_gathered_bytes = 64 << 10;

/// Sends in a row before the other sockets get their turn.
constexpr int most_sends_at_once = 16;

}  // namespace

Stream::Sending& Stream::sending() {
  if (!sending_) sending_ = std::make_unique<Sending>(*this);
  return *sending_;
}

bool Stream::can_send() const noexcept {
  return is_attached() && !is_connecting() && output_ <= Output::ending && !(sending_ && sending_->in_flight);
}

void Stream::write_bytes(ByteView data) noexcept {
  if (data.empty() || !takes_writes()) return;
  close_window();
  if (breaks_cap(unsent(), data.size())) return;

  const bool is_large = unsent() + data.size() > std::min(options().high_water_mark, most_gathered_bytes);
  const bool sends_now = can_send() && (is_large || (unsent() == 0 && data.size() >= direct_write_bytes));
  if (sends_now) data = send_now(data);
  if (!data.empty() && takes_writes()) {
    Sending& state = sending();
    state.outbox.append(data, loop().output_pool(), !state.in_flight);
    if (sends_now) send_queued();
  }
  count_queue();
  if (!in_burst_) defer();
  if (unsent() != 0 && takes_writes()) open_window();
}

/// Lets `append` fill the last chunk, but not so far that it would pass a threshold unnoticed.
void Stream::open_window() noexcept {
  std::span<std::byte> room = sending_->outbox.room();
  if (const std::size_t high = options().high_water_mark; unsent() <= high) {
    room = room.first(std::min(room.size(), high - unsent()));
  }
  cursor_ = room.data();
  limit_ = cursor_ + room.size();
}

void Stream::close_window() noexcept {
  settle_output();
  cursor_ = limit_ = nullptr;
}

void Stream::settle_output() noexcept {
  if (cursor_ == nullptr) return;
  sending_->outbox.commit(cursor_);
  count_output(unsent(), false);
}

/// Offers the socket what is queued and then `more`, without copying it. Returns what is left of `more`.
ByteView Stream::send_now(ByteView more) noexcept {
  Outbox::Pieces& pieces = loop().send_pieces();
  std::size_t count = sending_ ? sending_->outbox.gather(pieces) : 0;
  const std::size_t queued = unsent();
  if (!more.empty() && count + 1 < pieces.size()) pieces[count++] = more;  // unless some of the queue did not fit
  const SendResult result = transport().try_send(id(), std::span(pieces).first(count));
  const std::size_t from_queue = std::min(result.count, queued);
  account(from_queue, result.error);
  if (sending_) sending_->sent += result.count - from_queue;
  loop().count_written(result.count - from_queue);
  return more.skip(result.count - from_queue);
}

void Stream::send_queued() noexcept {
  for (int sends = 0; unsent() != 0 && can_send(); ++sends) {
    if (sends == most_sends_at_once) return defer();
    Outbox::Pieces& pieces = loop().send_pieces();
    const SendResult result = transport().send(id(), std::span(pieces).first(sending_->outbox.gather(pieces)));
    sending_->in_flight = result.in_flight;
    account(result.count, result.error);
    if (result.in_flight) watch_progress();
  }
}

void Stream::account(std::size_t count, Errno error) noexcept {
  if (count != 0) {
    sending_->outbox.consume(count, loop().output_pool());
    sending_->sent += count;
    loop().count_written(count);
  }
  if (error != 0) {
    sending().error = errno_code(error);
    sending_->outbox.consume(unsent(), loop().output_pool());
    output_ = Output::failed;
    note_lost_output();
    stop_taking_writes();
    defer();
  }
  count_queue();
}

/// The socket has had its chance to take what is queued.
void Stream::count_queue() noexcept {
  count_output(unsent(), true);
  count_block(sending_ && sending_->in_flight && sending_->outbox.has_blocks());
}

void Stream::on_sent(std::size_t count, Errno error) noexcept {
  close_window();
  sending_->in_flight = false;
  account(count, error);
  if (is_attached()) advance_output();
}

void Stream::confirm(const Promise<void>& written) noexcept {
  const bool has_just_failed = output_ == Output::failed && phase() != Phase::closed;
  if (!takes_writes() && !has_just_failed) return void(written.try_failure(refusal()));
  settle_output();
  // A write that has failed never reaches its mark, and so gets the error.
  const std::uint64_t offset = has_just_failed ? UINT64_MAX : sending().sent + unsent();
  sending().marks.push_back({offset, written});
}

void Stream::advance_output() noexcept {
  if (sending_) {
    close_window();
    send_queued();
    complete_marks();
    if (output_ == Output::failed) report_write_error();
  }
  report_writability();
  // Those listeners and handlers may have written, and then they have asked for another step.
  if (!is_attached() || cursor_ != nullptr || unsent() != 0 || output_ == Output::failed) return;
  if (sending_ && (sending_->in_flight || !sending_->marks.empty())) return;

  if (output_ == Output::broken && options().auto_close) {
    // The peer's last words may be waiting to be read.
    if (input_ != Input::open || !is_reading()) return terminate({});
    sending().is_lingering = true;
    return watch_progress();
  }
  if (sending_ && !sending_->is_lingering) {
    loop().timers().disarm(*sending_);
    sending_.reset();
  }
  if (output_ != Output::open) advance_closing();
}

void Stream::complete_marks() noexcept {
  Sending& state = *sending_;
  // Not those that the listeners add, so that a write that renews itself cannot keep the loop.
  for (const std::size_t end = state.marks.size();
       state.next_mark < end && state.marks[state.next_mark].offset <= state.sent;) {
    const Promise<void> written = std::move(state.marks[state.next_mark++].written);
    written.try_success();
  }
  if (state.next_mark * 2 < state.marks.size()) return;
  state.marks.erase(state.marks.begin(),
                    state.marks.begin() + static_cast<std::ptrdiff_t>(std::exchange(state.next_mark, 0)));
}

void Stream::report_write_error() noexcept {
  const std::error_code error = sending_->error;
  output_ = Output::broken;
  if (options().auto_close) note_close_reason(error);
  discard_output(error);
  fire_error(error);
  if (!options().auto_close) fire(Event::output_shutdown);
}

void Stream::discard_output(std::error_code why) noexcept {
  if (!sending_) return;
  close_window();
  const std::unique_ptr<Sending> state = std::move(sending_);
  if (is_here()) {
    loop().timers().disarm(*state);
    state->outbox.consume(state->outbox.size(), loop().output_pool());
  }
  for (const Mark& mark : std::span(state->marks).subspan(state->next_mark)) {
    static_cast<void>(mark.offset <= state->sent ? mark.written.try_success() : mark.written.try_failure(why));
  }
}

void Stream::forget_transport() noexcept {
  if (!sending_) return;
  close_window();
  sending_->in_flight = false;
  loop().timers().disarm(*sending_);
}

}  // namespace loopyard::detail
