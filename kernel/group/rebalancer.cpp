#include <algorithm>
#include <optional>

#include <loopyard/rebalancer.hpp>

#include "channel/channel_core.hpp"
#include "support/report.hpp"

namespace loopyard {

using detail::Loop;

/// Compares the loops each window. When one has been overloaded for long enough, it spends the next window measuring
/// what each of its channels costs, and then some of them move. [the group's first loop, unless it says otherwise]
class Rebalancer::State : public std::enable_shared_from_this<State> {
 public:
  State(EventLoopGroup& group, const RebalancerOptions& options) : options_(options), window_start_(group.now()) {
    for (EventLoop& loop : group) loads_.push_back({detail::Ref(&Loop::of(loop)), loop.stats().busy_time});
  }

  ~State() {
    if (sampled_) loads_[*sampled_].loop->post([loop = loads_[*sampled_].loop] { loop->sockets().stop_sampling(); });
  }

  void end_window() {
    const TimePoint now = loads_.front().loop->now();
    const std::chrono::duration<double> length = now - std::exchange(window_start_, now);
    if (length.count() <= 0) return;
    for (Load& load : loads_) {
      const Duration busy = load.loop->load().busy_time(now);
      load.ratio = (busy - std::exchange(load.busy_before, busy)) / length;
    }
    const Load& idlest = *std::ranges::min_element(
        loads_, {}, [](const Load& load) { return std::pair(load.loop->is_shutting_down(), load.ratio); });
    for (Load& load : loads_) {
      const bool is_overloaded = load.ratio > options_.busy && load.ratio - idlest.ratio >= options_.gap;
      load.overloaded_windows = is_overloaded ? load.overloaded_windows + 1 : 0;
    }

    if (sampled_) {
      Load& hot = loads_[*std::exchange(sampled_, std::nullopt)];
      const double gap = std::exchange(hot.overloaded_windows, 0) != 0 ? hot.ratio - idlest.ratio : 0;
      hot.loop->post([self = shared_from_this(), from = hot.loop, to = idlest.loop, load = hot.ratio, gap] {
        self->shed(*from, *to, load, gap);
      });
      return;
    }
    const auto longest = std::max_element(loads_.begin(), loads_.end(), [](const Load& a, const Load& b) {
      return a.overloaded_windows < b.overloaded_windows;
    });
    if (longest->overloaded_windows < options_.patience) return;
    sampled_ = static_cast<std::size_t>(longest - loads_.begin());
    longest->loop->post([loop = longest->loop] { loop->sockets().start_sampling(); });
  }

  std::atomic<std::uint64_t> moves{0};

 private:
  struct Load {
    detail::Ref<Loop> loop;
    Duration busy_before;
    double ratio = 0;
    int overloaded_windows = 0;
  };

  struct Candidate {
    detail::ChannelCore* channel;
    Duration cost;
  };

  /// [`from`'s thread]
  void shed(Loop& from, Loop& to, double load, double gap) {
    detail::Switchboard& sockets = from.sockets();
    std::vector<Candidate> candidates;
    Duration total{};
    sockets.for_each([&](detail::Socket& socket) {
      total += sockets.sampled_cost(socket);
      detail::ChannelCore* const channel = socket.as_channel();
      if (channel == nullptr || !channel->is_movable()) return;
      // A coupled pair is one candidate.
      const detail::ChannelCore* const partner = channel->partner();
      if (partner != nullptr && (!partner->is_movable() || std::less<const void*>()(partner, channel))) return;
      const Duration cost =
          sockets.sampled_cost(socket) + (partner != nullptr ? sockets.sampled_cost(*partner) : Duration());
      if (cost > Duration::zero()) candidates.push_back({channel, cost});
    });
    sockets.stop_sampling();

    std::sort(candidates.begin(), candidates.end(),
              [](const Candidate& a, const Candidate& b) { return a.cost > b.cost; });
    for (const Candidate& candidate : candidates) {
      // Moving a load narrows the gap by twice as much. One that would not at least halve it might only come back.
      const double share = load * (std::chrono::duration<double>(candidate.cost) / total);
      if (share > 0.75 * gap) continue;
      gap -= 2 * share;
      candidate.channel->channel().move_to(to).add_listener([self = shared_from_this()](const Future<void>& moved) {
        if (moved.is_success()) ++self->moves;
      });
    }
  }

  const RebalancerOptions options_;
  std::vector<Load> loads_;
  TimePoint window_start_;
  std::optional<std::size_t> sampled_;
};

Rebalancer::Rebalancer(EventLoopGroup& group, const RebalancerOptions& options) {
  using detail::throw_bad_argument;
  if (options.window <= Duration::zero())
    throw_bad_argument("the window is {} ns, but must be positive", options.window.count());
  if (!(options.busy >= 0 && options.busy < 1))
    throw_bad_argument("busy is {}, but must be from 0 to below 1", options.busy);
  if (!(options.gap > 0 && options.gap <= 1))
    throw_bad_argument("gap is {}, but must be above 0 and at most 1", options.gap);
  if (options.patience < 1) throw_bad_argument("patience is {}, but must be at least 1", options.patience);
  state_ = std::make_shared<State>(group, options);
  timer_ =
      group[0].schedule_with_fixed_delay([state = state_] { state->end_window(); }, options.window, options.window);
}

Rebalancer::~Rebalancer() { timer_.cancel(); }

std::uint64_t Rebalancer::moves() const noexcept { return state_->moves.load(); }

}  // namespace loopyard
