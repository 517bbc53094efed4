#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include <loopyard/byte_decoder.hpp>

#include "peer.hpp"

namespace framing_test {

using Transcript = std::vector<std::string>;

/// Notes frames and errors, in order.
struct Scribe final : Handler<ByteView> {
  explicit Scribe(Transcript& into, std::function<void(Context&)> after_each = {})
      : lines(into), after(std::move(after_each)) {}

  void on_read(Context& context, ByteView frame) override {
    lines.emplace_back(frame.text());
    if (after) after(context);
  }
  void on_error(Context& /*context*/, const Failure& failure) override {
    lines.push_back(failure.as<TooLongFrame>()     ? "<too long>"
                    : failure.as<CorruptedFrame>() ? "<corrupted>"
                                                   : "<" + failure.message() + ">");
  }

  Transcript& lines;
  std::function<void(Context&)> after;
};

template <class H, class... Arguments>
PipelineInitializer with(const Arguments&... arguments) {
  return [=](Pipeline& pipeline) { pipeline.emplace_back<H>(arguments...); };
}

/// Handlers with a scribe behind them.
struct Desk {
  explicit Desk(const PipelineInitializer& handlers, const std::function<void(Scribe::Context&)>& after_each = {})
      : channel([&](Pipeline& pipeline) {
          handlers(pipeline);
          pipeline.emplace_back<Scribe>(lines, after_each);
        }) {}

  const Transcript& feed(std::string_view bytes) {
    if (channel.channel().is_open()) channel.write_inbound(ByteView(bytes));
    return lines;
  }

  void resume() {
    channel.run([&] { channel.channel().resume_reading(); });
  }

  Transcript lines;
  EmbeddedChannel<> channel;
};

inline Transcript decoded(const PipelineInitializer& handlers, std::string_view bytes) {
  return Desk(handlers).feed(bytes);
}

/// Feeds `bytes` in pieces of 1 to `largest`, and pauses after some of the frames.
inline Transcript decoded_in_pieces(const PipelineInitializer& handlers, std::string_view bytes, std::size_t largest,
                                    std::mt19937& random) {
  bool is_paused = false;
  Desk desk(handlers, [&](Scribe::Context& context) {
    is_paused = random() % 3 == 0;
    if (is_paused) context.pause_reading();
  });
  while (!bytes.empty() || is_paused) {
    const std::size_t size = std::min<std::size_t>(1 + random() % largest, bytes.size());
    desk.feed(bytes.substr(0, size));
    bytes.remove_prefix(size);
    if (random() % 2 == 0 && std::exchange(is_paused, false)) desk.resume();
  }
  return desk.lines;
}

}  // namespace framing_test
