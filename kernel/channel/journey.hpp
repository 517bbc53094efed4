#pragma once

#include <memory>
#include <vector>

#include <loopyard/future.hpp>

#include "channel/channel_core.hpp"

namespace loopyard::detail {

/// Takes a channel, with its partner if it has one, off its loop: to another loop, or to none.
/// It is the transports' hand-over, with the adoption on another thread. [the channels' loop]
class Journey : public std::enable_shared_from_this<Journey> {
 public:
  /// A null target deregisters. A channel's journeys take turns, in the order asked for.
  static void start(ChannelCore& channel, Loop* target, const Promise<void>& done) noexcept;

  Journey(Loop& source, Loop* target, Promise<void> done) noexcept
      : source_(&source), target_(target), done_(std::move(done)) {}

  /// Leaves once the transport has let go of every channel, and the operations on their way here have run.
  void advance() noexcept;

 private:
  struct Request {
    ChannelCore* channel;  // one of `channels_`
    Ref<Loop> target;
    Promise<void> done;
  };

  void park_next_journeys() noexcept;
  void depart() noexcept;
  void send_to(Loop& loop) noexcept;
  void arrive(Loop& loop) noexcept;

  const Ref<Loop> source_;
  const Ref<Loop> target_;
  const Promise<void> done_;
  std::vector<Ref<ChannelCore>> channels_;
  std::vector<Request> next_;  // asked for since this one began
  Failure failure_;
};

}  // namespace loopyard::detail
