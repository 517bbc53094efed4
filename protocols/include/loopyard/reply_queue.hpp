#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

#include <loopyard/context.hpp>

namespace loopyard {

/// A request's place in its connection's line. They count up from zero.
enum class Ticket : std::uint64_t {};

struct ReplyLimits {
  /// Reading pauses while this many requests await their replies.
  std::uint32_t max_pending = 128;

  /// A close or a half-close stops waiting for replies once none has made progress for this long. Zero: no limit.
  Duration close_timeout = std::chrono::seconds(30);
};

/// Writes replies in the order of their requests. It is a member of a codec, whose context writes `Part`; most programs
/// want `ReplySequencer`. A reply in its turn passes straight through. One that is early is copied and held: it counts
/// as queued bytes, and above the high water mark reading pauses. [loop thread]
///
/// The codec forwards its `on_confirm`, `on_close` and `on_shutdown_output`, and calls `abandon` in `on_removed`.
/// The queue uses the context's `hold_reading` and `hold_replies`, so the codec must not. It has `hold_reading` here.
template <class Part = ByteView>
class ReplyQueue {
 public:
  /// Throws `std::invalid_argument` if `max_pending` is zero.
  explicit ReplyQueue(const ReplyLimits& limits = {}) : limits_(limits) {
    if (limits.max_pending == 0) throw std::invalid_argument("max_pending is 0, but must be at least 1");
  }

  /// A request has begun, and is owed one `finish`.
  [[nodiscard]] Ticket issue() noexcept { return Ticket{issued_++}; }

  /// Call it once a request has been read whole and passed on.
  void pause_if_full(const ContextBase& context) {
    if (pending() < limits_.max_pending) [[likely]] {
      return;
    }
    backlog().is_full = true;
    regulate(context);
  }

  /// Stops reading for a reason of the codec's own, beside those of the queue.
  void hold_reading(const ContextBase& context, bool on) {
    is_held_ = on;
    context.hold_reading(on || (backlog_ && (backlog_->is_full || is_swollen(context))));
  }

  /// Writes or holds a part of a reply. Throws `Error` if that reply is not owed.
  template <class Context>
  void write(Context& context, Ticket ticket, Part part) {
    if (!backlog_ && is_next(ticket)) [[likely]] {
      return pass_on(context, std::move(part));
    }
    write_slowly(context, ticket, std::move(part));
  }

  /// Ends a reply, which may have had no parts, and writes those that waited for it. Throws as `write` does.
  template <class Context>
  void finish(Context& context, Ticket ticket) {
    if (!backlog_ && is_next(ticket)) [[likely]] {
      return void(++turn_);
    }
    finish_slowly(context, ticket);
  }

  /// Completes `written` once the system has taken the part that was given last.
  void confirm(const ContextBase& context, const Promise<void>& written) {
    if (!backlog_ || backlog_->last_held <= turn_) return context.confirm(written);
    backlog_->early[backlog_->last_held].items.emplace_back(std::in_place_index<1>, written);
  }

  /// Each is passed on once the replies that are owed now have been written.
  void close(const ContextBase& context) { end(context, Ending::close); }
  void shutdown_output(const ContextBase& context) { end(context, Ending::shutdown); }

  /// Drops what is held and fails its promises. A close that was waiting is passed on.
  void abandon(const ContextBase& context) {
    turn_ = issued_;
    const std::unique_ptr<Backlog> dropped = std::move(backlog_);
    if (!dropped) return;
    context.hold_replies(0);
    context.hold_reading(is_held_);
    pass_ending_on(context, *dropped);
    for (const auto& [ticket, reply] : dropped->early) {
      for (const Item& item : reply.items) {
        if (item.index() == 1) std::get<1>(item).try_failure(Errc::channel_closed);
      }
    }
  }

  /// Requests whose replies have not been written whole.
  [[nodiscard]] std::size_t pending() const noexcept { return issued_ - turn_; }
  [[nodiscard]] bool is_next(Ticket ticket) const noexcept { return ticket == Ticket{turn_} && turn_ != issued_; }
  [[nodiscard]] bool is_closing() const noexcept { return backlog_ && backlog_->ending == Ending::close; }

  /// Whether a reply that comes in many parts should give another now. After false, the handlers that follow get
  /// `on_writability_changed` when it is worth asking again.
  [[nodiscard]] bool is_writable(const ContextBase& context, Ticket ticket) {
    if (is_next(ticket) || !backlog_ || !is_swollen(context)) return context.is_writable();
    backlog_->is_awaited = true;
    return false;
  }

 private:
  using Item = std::variant<decltype(detail::own(std::declval<Part>())), Promise<void>>;

  enum class Ending : std::uint8_t { none, shutdown, close };

  struct EarlyReply {
    std::vector<Item> items;
    std::size_t bytes = 0;
    bool is_finished = false;
  };

  /// Exists only while something waits.
  struct Backlog {
    std::map<std::uint64_t, EarlyReply> early;
    std::size_t bytes = 0;
    std::uint64_t last_held = 0;  // the ticket of the latest part, if that was held
    std::uint64_t end_turn = 0;
    Future<void> deadline;
    Ending ending = Ending::none;
    bool is_full = false;
    bool is_awaited = false;
    bool has_progressed = false;
  };

  Backlog& backlog() { return *(backlog_ ? backlog_ : backlog_ = std::make_unique<Backlog>()); }

  [[nodiscard]] bool is_swollen(const ContextBase& context) const {
    return backlog_->bytes > context.channel().options().high_water_mark;
  }

  [[nodiscard]] bool is_ending_due() const noexcept {
    return backlog_ && backlog_->ending != Ending::none && turn_ >= backlog_->end_turn;
  }

  EarlyReply& early_reply(Ticket ticket) {
    const auto number = static_cast<std::uint64_t>(ticket);
    if (number < turn_ || number >= issued_ || backlog().early[number].is_finished) {
      throw Error("no reply is owed for this ticket: it has been answered already, or is another connection's");
    }
    return backlog_->early[number];
  }

  /// Writes a part of the reply whose turn it is.
  template <class Context, class Message>
  void pass_on(Context& context, Message&& part) {
    begun_ = turn_ + 1;
    context.write(std::forward<Message>(part));
  }

  template <class Context>
  [[gnu::noinline]] void write_slowly(Context& context, Ticket ticket, Part part) {
    if (is_next(ticket)) {
      backlog_->last_held = 0;
      backlog_->has_progressed = true;
      return pass_on(context, std::move(part));
    }
    EarlyReply& reply = early_reply(ticket);
    const std::size_t bytes = detail::weight_of(part) + sizeof(Item);
    reply.items.emplace_back(std::in_place_index<0>, detail::own(std::move(part)));
    reply.bytes += bytes;
    backlog_->bytes += bytes;
    backlog_->last_held = static_cast<std::uint64_t>(ticket);
    regulate(context);
  }

  template <class Context>
  [[gnu::noinline]] void finish_slowly(Context& context, Ticket ticket) {
    if (!is_next(ticket)) return void(early_reply(ticket).is_finished = true);
    backlog_->has_progressed = true;
    for (bool is_finished = true; is_finished;) {
      auto entry = backlog_->early.extract(++turn_);
      if (entry.empty()) break;
      is_finished = entry.mapped().is_finished;
      context.hold_replies(backlog_->bytes -= entry.mapped().bytes);
      for (Item& item : entry.mapped().items) {
        if (auto* part = std::get_if<0>(&item)) {
          pass_on(context, std::move(*part));
        } else {
          context.confirm(std::get<1>(item));
        }
      }
      if (!backlog_) return;  // a write led to `abandon`
    }
    if (std::exchange(backlog_->is_awaited, false)) {
      context.schedule([&context] { context.fire_writability_changed(); }, Duration::zero());
    }
    backlog_->is_full &= pending() >= limits_.max_pending;
    regulate(context);
    if (is_ending_due()) {
      // In a task, since a channel that is closing would refuse the promise that may follow this write.
      context.schedule(
          [this, &context] {
            if (is_ending_due()) pass_ending_on(context, *backlog_);
          },
          Duration::zero());
    }
    if (backlog_->early.empty() && !backlog_->is_full && backlog_->ending == Ending::none) backlog_.reset();
  }

  void regulate(const ContextBase& context) {
    context.hold_replies(backlog_->bytes);
    hold_reading(context, is_held_);
  }

  void end(const ContextBase& context, Ending how) {
    if (pending() == 0) return how == Ending::close ? context.close() : context.shutdown_output();
    Backlog& waiting = backlog();
    if (waiting.ending >= how) return;
    waiting.end_turn = issued_;
    if (std::exchange(waiting.ending, how) != Ending::none) return;
    if (limits_.close_timeout > Duration::zero()) watch_ending(context);
  }

  // While the channel is unwritable it is the peer that is slow, and the channel's stall timeout deals with that.
  void watch_ending(const ContextBase& context) {
    backlog_->has_progressed = !context.is_writable() && context.channel().is_active();
    backlog_->deadline = context.schedule(
        [this, &context] {
          if (!backlog_ || backlog_->ending == Ending::none) return;
          if (backlog_->has_progressed) return watch_ending(context);
          if (begun_ > turn_) context.abort();  // an orderly end would pass part of a reply off as the whole
          backlog_->ending = Ending::close;
          abandon(context);
          context.fire_error(Error("a request was still unanswered at the close_timeout of a closing channel"));
        },
        limits_.close_timeout);
  }

  static void pass_ending_on(const ContextBase& context, Backlog& waiting) {
    if (waiting.deadline.is_valid()) std::exchange(waiting.deadline, {}).cancel();
    const Ending how = std::exchange(waiting.ending, Ending::none);
    if (how != Ending::none) how == Ending::close ? context.close() : context.shutdown_output();
  }

  std::uint64_t issued_ = 0;
  std::uint64_t turn_ = 0;
  std::uint64_t begun_ = 0;  // one past the latest reply of which anything has been written
  std::unique_ptr<Backlog> backlog_;
  ReplyLimits limits_;
  bool is_held_ = false;
};

}  // namespace loopyard
