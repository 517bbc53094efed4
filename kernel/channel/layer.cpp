#include <loopyard/layer.hpp>

#include "channel/handler_list.hpp"

namespace loopyard {

using detail::ChannelCore;
using detail::HandlerList;

void Layer::flush_later(AnyHandler& handler) const {
  ChannelCore& channel = HandlerList(pipeline_).channel();
  if (!channel.is_live()) return;
  channel.extras().awaiting_flush.emplace_back(&handler);
  channel.defer();
}

void Layer::hold_output(std::size_t bytes) const {
  ChannelCore& channel = HandlerList(pipeline_).channel();
  channel.extras().held_output += bytes;
  const bool is_high = channel.queued_bytes() > channel.options().high_water_mark;
  if (is_high && channel.writable_.exchange(false)) channel.defer();
}

void Layer::release_output(std::size_t bytes) const {
  ChannelCore& channel = HandlerList(pipeline_).channel();
  channel.extras().held_output -= bytes;
  if (channel.is_live()) channel.defer();
}

void Layer::read_while_paused(bool on) const {
  ChannelCore& channel = HandlerList(pipeline_).channel();
  channel.extras().reads_while_paused = on;
  if (channel.is_live() && !channel.is_reading()) channel.defer();
}

void Layer::take_input_end() const { HandlerList(pipeline_).channel().extras().input_end_is_taken = true; }

void Layer::set_close_reason(std::error_code reason) const noexcept {
  HandlerList(pipeline_).channel().note_close_reason(reason);
}

bool ChannelCore::takes_input() const noexcept {
  constexpr unsigned absolute = static_cast<unsigned>(Pause::inactive) | static_cast<unsigned>(Pause::travelling);
  if (is_reading()) return true;
  return (pauses_ & absolute) == 0 && existing_extras() != nullptr && existing_extras()->reads_while_paused;
}

void ChannelCore::flush_layers() noexcept {
  auto& waiting = existing_extras()->awaiting_flush;
  // Not those that ask again from here, which have another step coming.
  for (std::size_t count = waiting.size(); count != 0; --count) {
    const detail::Ref<AnyHandler> handler = std::move(waiting.front());
    waiting.erase(waiting.begin());
    HandlerList(*this).flush(*handler);
  }
}

}  // namespace loopyard
