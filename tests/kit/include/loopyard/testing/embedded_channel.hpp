#pragma once

#include <deque>
#include <optional>
#include <utility>

#include <loopyard/handler.hpp>
#include <loopyard/testing/detail/embedded_core.hpp>

namespace loopyard::testing {

/// A pipeline with no thread and no socket, to test handlers alone. It is active once built. [one thread]
///
/// The test gives the first handler `Reads`, and collects the `Gives` that pass the last and the `Writes` that pass
/// the first. A message that borrows is collected as its `to_owned()`, so a `ByteView` comes out as `Bytes`.
///
///     EmbeddedChannel<ByteView, std::string> channel([](Pipeline& p) { p.emplace_back<Lines>(); });
///     EXPECT_TRUE(channel.write_inbound("one\ntw"));
///     EXPECT_EQ(channel.read_inbound(), "one");
///
/// It has a handler of its own at each end, so add later ones with `emplace_before` and `emplace_after`.
template <class Reads = ByteView, class Gives = Reads, class Writes = Reads>
class EmbeddedChannel : public detail::EmbeddedCore {
 public:
  using Inbound = decltype(loopyard::detail::own(std::declval<Gives>()));
  using Outbound = decltype(loopyard::detail::own(std::declval<Writes>()));

  /// Throws what `initializer` throws, and `Error` if the handlers' types do not fit.
  explicit EmbeddedChannel(const PipelineInitializer& initializer, const ChannelOptions& options = {}) {
    open(options, [&](Pipeline& pipeline) {
      pipeline.emplace_back<Head>(*this);
      initializer(pipeline);
      pipeline.emplace_back<Tail>(*this);
    });
  }
  ~EmbeddedChannel() { discard(); }

  /// Fires each message and then one `on_read_complete`. Returns whether any inbound message waits.
  template <class... Messages>
  bool write_inbound(Messages&&... messages) {
    require_open();
    run([&] {
      ((*head_)->fire_read(std::forward<Messages>(messages)), ...);
      (*head_)->fire_read_complete();
    });
    check_exception();
    return !inbound_.empty();
  }

  /// Writes each message on the channel, then flushes. Returns whether any outbound message waits.
  template <class... Messages>
  bool write_outbound(Messages&&... messages) {
    require_open();
    run([&] {
      (channel().write(std::forward<Messages>(messages), checked_promise()), ...);
      channel().flush();
    });
    check_exception();
    return !outbound_.empty();
  }

  /// Each takes the oldest message, if there is one.
  std::optional<Inbound> read_inbound() { return pop(inbound_); }
  std::optional<Outbound> read_outbound() { return pop(outbound_); }

  /// Closes the channel, which cancels its timers, and calls `check_exception`. Returns whether any message waits.
  bool finish() {
    close();
    check_exception();
    return !inbound_.empty() || !outbound_.empty();
  }

 private:
  using HeadContext = HandlerContext<Reads, ByteView>;

  struct Head final : BasicHandler<ByteView, Reads, Writes, ByteView> {
    explicit Head(EmbeddedChannel& its_owner) : owner(its_owner) {}

    void on_added(HeadContext& context) override { owner.head_ = context.retain(); }
    void on_write(HeadContext& context, Writes message) override {
      // Once the socket takes no more, it is the one to refuse, as it would in earnest.
      if (owner.is_output_shut()) return context.write("refused");
      owner.outbound_.push_back(loopyard::detail::own(std::move(message)));
    }

    EmbeddedChannel& owner;
  };

  struct Tail final : Decoder<Gives, Nothing> {
    using Context = HandlerContext<Nothing, Nothing>;

    explicit Tail(EmbeddedChannel& its_owner) : owner(its_owner) {}

    void on_read(Context& /*context*/, Gives message) override {
      owner.inbound_.push_back(loopyard::detail::own(std::move(message)));
    }
    void on_error(Context& /*context*/, const Failure& failure) override { owner.record(failure); }

    EmbeddedChannel& owner;
  };

  template <class Message>
  static std::optional<Message> pop(std::deque<Message>& messages) {
    if (messages.empty()) return std::nullopt;
    std::optional<Message> oldest = std::move(messages.front());
    messages.pop_front();
    return oldest;
  }

  std::optional<Retained<HeadContext>> head_;
  std::deque<Inbound> inbound_;
  std::deque<Outbound> outbound_;
};

}  // namespace loopyard::testing
