#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include <loopyard/detail/held_bytes.hpp>
#include <loopyard/handler.hpp>

namespace loopyard {

/// Input that breaks its protocol's rules.
class CorruptedFrame : public Error {
 public:
  using Error::Error;
};

/// Input past a decoder's limit.
class TooLongFrame : public Error {
 public:
  using Error::Error;
};

/// The base of decoders that turn a stream of bytes into messages. It decodes straight from the transport's buffer,
/// holds only an incomplete tail, stops while the channel is paused, and carries on by itself when it resumes.
/// Removed, it passes the bytes that it holds to the next handler; at the end of input it drops them.
template <class To, class Takes = Nothing, class Writes = Nothing>
class ByteDecoder : public BasicHandler<ByteView, To, Takes, Writes> {
 public:
  using Context = typename BasicHandler<ByteView, To, Takes, Writes>::Context;

  /// For a decoder that keeps a limit of its own.
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  /// `decode` sees at most `max_bytes` at once. If it can use none of that many, the channel closes with
  /// `TooLongFrame`.
  explicit ByteDecoder(std::size_t max_bytes = 16 << 20) noexcept : max_bytes_(max_bytes) {}

  void on_read(Context& context, ByteView data) final {
    if (held_.empty() && !decoding_) [[likely]] {
      const ByteView rest = data.skip(decode_all(context, data));
      if (rest.empty() && held_.empty()) return;
      detail::HeldBytes tail;
      tail.append(rest);
      if (!keep(context, std::move(tail))) return;
    } else {
      held_.append(data);
    }
    decode_held(context);
  }

  void on_read_complete(Context& context) override {
    if (!context.hold_input(held_.capacity() + gathered_bytes()) && !decoding_) {
      held_ = {};
      drop_gathered();
      context.hold_input(gathered_bytes());
    }
    // Whoever asked for one read wanted a message, and has not had it yet.
    if (std::exchange(progress_, Progress::none) == Progress::starved) context.read();
    context.fire_read_complete();
  }

  void on_read_resumed(Context& context) override {
    context.fire_read_resumed();  // those that follow hold older input
    const bool has_used_any = !context.is_removed() && decode_held(context);
    progress_ = Progress::none;
    if (has_used_any) on_read_complete(context);  // a decoder may let go of its buffers there
  }

  void on_removed(Context& context) override {
    if (decoding_) return;
    pass_held_on(context);
    drop_gathered();  // a retained context can keep this handler for long
  }

 protected:
  /// Gives messages from the front of `input` with `emit`, for as long as that returns true, and returns how many
  /// bytes it has used up. Zero asks for more, and the next `input` then starts with the same bytes: remember how far
  /// a search got. Report bad input with `context.fire_error`, and use it up. After a throw the place in the stream is
  /// lost, so the channel is closed.
  virtual std::size_t decode(Context& context, ByteView input) = 0;

  /// The memory in which a decoder keeps bytes that it has used up, until their message is whole. It counts against the
  /// engine's `max_queued_bytes`, as the bytes that are held for it do.
  [[nodiscard]] virtual std::size_t gathered_bytes() const noexcept { return 0; }

  /// Frees that memory, as the channel has been evicted or the decoder removed. `decode` is not running, and is not
  /// called again.
  virtual void drop_gathered() noexcept {}

  /// Passes `message` on, and returns whether more may follow now.
  [[gnu::always_inline]] bool emit(Context& context, To message) {
    emitted_ = true;
    context.fire_read(std::move(message));
    return may_decode(context);
  }

  [[nodiscard]] static bool may_decode(const Context& context) noexcept {
    return context.is_reading() && !context.is_removed();
  }

  /// A handler that takes writes is never made to wait, since what it passes on is in order already. What it writes or
  /// closes of its own accord goes through this, or it could overtake a reply that waits behind another thread's call.
  /// `action` runs now if nothing waits, and not at all once the handler has been removed.
  template <class Action>
  static void after_earlier_writes(Context& context, Action action) {
    detail::ChannelPort& port = context.channel().port();
    port.act([&port, kept = context.retain(), action = std::move(action)]() mutable {
      if (port.is_here() && !kept->is_removed()) action();
    });
  }

  /// Whether part of a message has arrived. Ask outside `decode`.
  [[nodiscard]] bool holds_bytes() const noexcept { return !held_.empty(); }

 private:
  enum class Progress : std::uint8_t { none, starved, fed };

  std::size_t decode_all(Context& context, ByteView input) noexcept {
    std::size_t used = 0;
    decoding_ = true;
    try {
      while (used < input.size() && may_decode(context) && !failed_) {
        emitted_ = false;
        const std::size_t step = decode(context, input.skip(used).first(max_bytes_));
        if (emitted_ || !context.is_reading()) progress_ = Progress::fed;
        if (progress_ == Progress::none) progress_ = Progress::starved;
        if (step == 0) {
          check_standstill(context, input.size() - used);
          break;
        }
        used += step;
      }
    } catch (...) {
      failed_ = true;
      context.fire_error(Failure::current());
      close_after_replies(context);
    }
    decoding_ = false;
    return failed_ ? input.size() : std::min(used, input.size());
  }

  /// Behind earlier writes, and even if the decoder has been removed by then.
  static void close_after_replies(Context& context) {
    if constexpr (std::is_same_v<Takes, Nothing>) {
      context.channel().close();  // from the tail, so that a `ReplySequencer` first sends what it owes
    } else {
      context.channel().port().act([kept = context.retain()] { kept->close(); });
    }
  }

  void check_standstill(const Context& context, std::size_t available) const {
    if (emitted_) throw Error("a decoder gave a message without using up any bytes");
    if (available < max_bytes_ || !may_decode(context)) return;
    throw TooLongFrame("a message is longer than its decoder's limit of " + std::to_string(max_bytes_) + " bytes");
  }

  /// Returns whether any bytes were used.
  bool decode_held(Context& context) {
    bool has_used_any = false;
    for (bool again = !decoding_ && !held_.empty(); again;) {
      detail::HeldBytes input = std::exchange(held_, {});
      const std::size_t used = decode_all(context, input.view());
      has_used_any |= used != 0;
      input.consume(used);
      input.trim();
      again = keep(context, std::move(input));
    }
    return has_used_any;
  }

  /// Holds what `decode` left. Returns whether more came meanwhile, as when a decoder before this one was removed.
  bool keep(Context& context, detail::HeldBytes rest) {
    const bool has_more = !held_.empty();
    rest.append(held_.view());
    held_ = std::move(rest);
    if (context.is_removed()) pass_held_on(context);
    return has_more && !held_.empty();
  }

  void pass_held_on(Context& context) {
    const detail::HeldBytes rest = std::exchange(held_, {});
    if (!rest.empty()) context.fire_leftover(rest.view());
  }

  detail::HeldBytes held_;
  std::size_t max_bytes_;
  Progress progress_ = Progress::none;  // in this burst
  bool decoding_ = false;
  bool emitted_ = false;
  bool failed_ = false;
};

}  // namespace loopyard
