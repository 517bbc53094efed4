#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <loopyard/handler.hpp>
#include <loopyard/reply_queue.hpp>

namespace loopyard {

/// A request, and the ticket that its reply must quote.
template <class Message>
struct Ticketed {
  Ticket ticket;
  Message message;
};

/// A reply or a part of one. `{ticket}` alone ends a reply without writing anything.
template <class Message>
struct Answer {
  Ticket ticket;
  std::optional<Message> message{};
  bool is_last = true;

  [[nodiscard]] std::size_t weight() const noexcept { return message ? detail::weight_of(*message) : 1; }

  [[nodiscard]] auto to_owned() const
    requires requires(const Message& borrowed) { borrowed.to_owned(); }
  {
    struct Owned {
      Ticket ticket;
      std::optional<decltype(std::declval<const Message&>().to_owned())> message;
      bool is_last;

      operator Answer() const { return {ticket, message ? std::optional<Message>(*message) : std::nullopt, is_last}; }
    };
    return Owned{ticket, message ? std::optional(message->to_owned()) : std::nullopt, is_last};
  }
};

/// Keeps pipelined replies in the order of their requests, whenever and on whichever thread they are answered.
/// It goes after the decoder and the encoder. The handler after it is a `Handler<Ticketed<Request>, Answer<Reply>>`,
/// and answers each ticket once. A close waits for the replies that are owed, and drops requests that come meanwhile.
template <class Request = ByteView, class Reply = Request>
class ReplySequencer final : public BasicHandler<Request, Ticketed<Request>, Answer<Reply>, Reply> {
 public:
  using Context = HandlerContext<Ticketed<Request>, Reply>;

  explicit ReplySequencer(const ReplyLimits& limits = {}) : replies_(limits) {}

  /// Requests whose replies have not been written whole. [loop thread]
  [[nodiscard]] std::size_t pending() const noexcept { return replies_.pending(); }

  /// Whether a reply that comes in many parts should give another now, or wait for `on_writability_changed`.
  /// [loop thread]
  [[nodiscard]] bool is_writable(Ticket ticket) {
    return context_ != nullptr && replies_.is_writable(*context_, ticket);
  }

  void on_added(Context& context) override { context_ = &context; }

  void on_read(Context& context, Request request) override {
    if (replies_.is_closing()) return;
    context.fire_read({replies_.issue(), std::move(request)});
    replies_.pause_if_full(context);
  }

  void on_write(Context& context, Answer<Reply> answer) override {
    if (answer.message) replies_.write(context, answer.ticket, std::move(*answer.message));
    if (answer.is_last) replies_.finish(context, answer.ticket);
  }

  void on_confirm(Context& context, const Promise<void>& written) override { replies_.confirm(context, written); }
  void on_shutdown_output(Context& context) override { replies_.shutdown_output(context); }
  void on_close(Context& context) override { replies_.close(context); }
  void on_removed(Context& context) override { replies_.abandon(context); }

 private:
  ReplyQueue<Reply> replies_;
  Context* context_ = nullptr;
};

}  // namespace loopyard
