#pragma once

#include <cstddef>
#include <utility>
#include <vector>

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

  void on_read(Context& context, ByteView data) final {
    if (held_.empty()) {
      const ByteView rest = data.skip(decode_all(context, data));
      held_.assign(rest.begin(), rest.end());
      if (context.is_removed()) pass_held_on(context);
    } else {
      held_.insert(held_.end(), data.begin(), data.end());
      decode_held(context);
    }
  }

  void on_read_complete(Context& context) override {
    // Whoever asked for one read wanted a message, and has not had it yet.
    if (std::exchange(progress_, Progress::none) == Progress::starved) context.read();
    context.fire_read_complete();
  }

  void on_read_resumed(Context& context) override {
    context.fire_read_resumed();  // those that follow hold older input
    if (context.is_removed() || !decode_held(context)) return;
    progress_ = Progress::none;
    context.fire_read_complete();
  }

  void on_removed(Context& context) override {
    if (!decoding_) pass_held_on(context);
  }

 protected:
  /// Gives messages from the front of `input` with `emit`, for as long as that returns true, and returns how many
  /// bytes it has used up. Zero asks for more. Report bad input with `context.fire_error`, and use it up: after a
  /// throw, the place in the stream is lost and the channel is closed.
  virtual std::size_t decode(Context& context, ByteView input) = 0;

  /// Passes `message` on, and returns whether more may follow now.
  bool emit(Context& context, To message) {
    emitted_ = true;
    context.fire_read(std::move(message));
    return may_decode(context);
  }

  [[nodiscard]] static bool may_decode(const Context& context) noexcept {
    return context.is_reading() && !context.is_removed();
  }

 private:
  enum class Progress : std::uint8_t { none, starved, fed };

  std::size_t decode_all(Context& context, ByteView input) noexcept {
    std::size_t used = 0;
    decoding_ = true;
    try {
      while (used < input.size() && may_decode(context)) {
        emitted_ = false;
        const std::size_t step = decode(context, input.skip(used));
        if (step == 0 && emitted_) throw Error("a decoder gave a message without using up any bytes");
        if (emitted_) progress_ = Progress::fed;
        if (progress_ == Progress::none && context.is_reading()) progress_ = Progress::starved;
        if (step == 0) break;
        used += step;
      }
    } catch (...) {
      used = input.size();
      context.fire_error(Failure::current());
      context.close();
    }
    decoding_ = false;
    return used;
  }

  /// Returns whether any bytes were used.
  bool decode_held(Context& context) {
    if (held_.empty()) return false;
    const std::size_t used = decode_all(context, held_);
    // A fresh vector, so that a large frame's room is given back.
    if (used != 0) held_ = std::vector<std::byte>(ByteView(held_).skip(used).begin(), ByteView(held_).end());
    if (context.is_removed()) pass_held_on(context);
    return used != 0;
  }

  void pass_held_on(Context& context) {
    const std::vector<std::byte> rest = std::exchange(held_, {});
    if (!rest.empty()) context.fire_leftover(rest);
  }

  std::vector<std::byte> held_;
  Progress progress_ = Progress::none;  // in this burst
  bool decoding_ = false;
  bool emitted_ = false;
};

}  // namespace loopyard
