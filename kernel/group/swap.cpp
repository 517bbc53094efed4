#include "group/swap.hpp"

#include <algorithm>
#include <functional>
#include <optional>

#include "group/group.hpp"
#include "group/turnstile.hpp"
#include "support/report.hpp"

namespace loopyard {
namespace detail {

Candidates::Candidates(TransportChoice choice) : choices_(std::move(choice.candidates)) {
  if (choices_.empty()) choices_.emplace_back();
  for (PluginChoice& candidate : choices_) {
    if (candidate.name.empty()) candidate.name = default_transport;
  }
}

Candidates::Candidates(std::string name, std::shared_ptr<TransportProvider> provider)
    : choices_{PluginChoice(std::move(name))}, provider_(std::move(provider)) {}

const std::shared_ptr<TransportProvider>& Candidates::load(PluginSource& plugins) {
  while (!provider_ && next_ < choices_.size()) {
    try {
      provider_ = plugins.transport(choices_[next_]);
    } catch (...) {
      if (choices_.size() == 1) throw;  // its message names the plugin already
      pass_over(Failure::current());
    }
  }
  if (!provider_)
    throw Error(choices_.size() == 1 ? reasons_ : "none of its transports can be used. " + reasons_, last_code_);
  return provider_;
}

void Candidates::pass_over(const Failure& why) {
  reasons_ += fmt::format("{}transport {}: {}", reasons_.empty() ? "" : "; ", name(), why.message());
  last_code_ = why.code();
  provider_.reset();
  ++next_;
}

namespace {

/// Takes some loops through a hand-over together. Each step is posted to all of them, and whichever finishes last
/// starts the next, so no loop waits for another. The old transports go only when every loop has switched.
class Swap : public std::enable_shared_from_this<Swap> {
 public:
  enum class Kind : std::uint8_t { start, swap, rebuild };

  Swap(Kind kind, Group& home) : kind_(kind), done_(&home) { done_.set_uncancellable(); }

  void add(Group& group, Candidates candidates, Loop* only = nullptr) {
    Part& part = parts_.emplace_back(Part{Ref(&group), std::move(candidates), {}});
    for (std::size_t index = 0; index < group.size(); ++index) {
      if (only == nullptr || only->index() == index) part.loops.push_back(&group.loop(index));
    }
    loops_.insert(loops_.end(), part.loops.begin(), part.loops.end());
  }

  Future<void> run() {
    if (kind_ == Kind::start) {
      prepare_next();  // nobody else knows of the group yet
    } else {
      parts_.front().group->swaps().enter([self = shared_from_this()](const Promise<void>& turn) {
        self->turn_ = turn;
        self->prepare_next();
      });
    }
    return done_.future();
  }

 private:
  struct Part {
    Ref<Group> group;
    Candidates candidates;
    std::vector<Loop*> loops;
  };

  using Step = std::function<void(Loop&, const Promise<void>&)>;
  using Next = std::function<void(const Failure&)>;

  /// A loop that has ended counts as having done the step.
  void on_each(const std::vector<Loop*>& loops, const Step& step, Next next) {
    struct Tally {
      std::mutex mutex;
      std::size_t left = 0;
      Failure first_failure;
      Next next;
    };
    const auto tally = std::make_shared<Tally>();
    tally->left = loops.size();
    tally->next = std::move(next);
    for (Loop* loop : std::vector(loops)) {  // the last post may end the swap
      const Promise<void> stepped;
      stepped.future().add_listener([tally, keep = shared_from_this()](const Future<void>& outcome) {
        std::unique_lock lock(tally->mutex);
        if (!tally->first_failure) tally->first_failure = outcome.failure();
        if (--tally->left != 0) return;
        lock.unlock();
        tally->next(tally->first_failure);
      });
      const bool posted = loop->post([loop, step, stepped] {
        try {
          step(*loop, stepped);
        } catch (...) {
          stepped.try_failure(Failure::current());
        }
      });
      if (!posted) stepped.try_success();
    }
  }

  void prepare_next() {
    if (prepared_ == parts_.size()) return switch_over();
    Part& part = parts_[prepared_];
    try {
      load(part);
    } catch (...) {
      return retire_and_finish(Failure::current());
    }
    const auto prepare = [&part](Loop& loop, const Promise<void>& stepped) {
      if (loop.is_shutting_down()) throw Error(fmt::format("{} is shutting down", loop.name()), Errc::loop_shut_down);
      loop.sockets().prepare(part.candidates.provider());
      stepped.try_success();
    };
    on_each(part.loops, prepare, [this, &part](const Failure& failure) {
      if (!failure) {
        ++prepared_;
        return prepare_next();
      }
      on_each(part.loops, retire, [this, &part, failure](const Failure& /*none*/) {
        part.candidates.pass_over(failure);
        prepare_next();
      });
    });
  }

  /// Finds the next candidate to which live sockets can pass, before anything is touched.
  void load(Part& part) const {
    Group& group = *part.group;
    if (group.is_shutting_down()) throw Error("it is shutting down", Errc::loop_shut_down);
    if (kind_ != Kind::start && (!group.serves_sockets() || part.candidates.is_none())) {
      throw Error("a group cannot gain or lose its transport while it runs", Errc::wrong_transport);
    }
    if (kind_ == Kind::rebuild && part.candidates.passed_over().empty()) {
      part.candidates = Candidates(group.transport_name(), group.provider());
    }
    while (part.candidates.load(*group.plugins())->simulator() != group.simulator()) {
      part.candidates.pass_over(Error("loops cannot pass into or out of a simulated network", Errc::wrong_transport));
    }
  }

  void switch_over() {
    const auto forward = [](Loop& loop, const Promise<void>& stepped) {
      loop.sockets().switch_lanes(stepped, false);
      if (!loop.is_shutdown()) loop.watch_waker();
    };
    on_each(loops_, forward, [this](const Failure& failure) {
      if (!failure) return commit();
      if (kind_ == Kind::start) return finish(failure);  // its group is undone, transports and all
      const auto back = [](Loop& loop, const Promise<void>& stepped) { loop.sockets().switch_lanes(stepped, true); };
      on_each(loops_, back, [this, failure](const Failure& /*none*/) { retire_and_finish(failure); });
    });
  }

  void commit() {
    for (const Part& part : parts_) {
      const Candidates& chosen = part.candidates;
      part.group->set_provider(chosen.name(), chosen.provider());
      if (!chosen.passed_over().empty()) {
        report(part.group->log(), LogLevel::info, "group {} runs on {}, having passed over {}", part.group->name(),
               chosen.name(), chosen.passed_over());
      }
    }
    const auto count_and_retire = [kind = kind_](Loop& loop, const Promise<void>& stepped) {
      if (kind != Kind::start) loop.count_hand_over();
      retire(loop, stepped);
    };
    on_each(loops_, count_and_retire, [this](const Failure& /*none*/) { finish({}); });
  }

  static void retire(Loop& loop, const Promise<void>& stepped) {
    loop.sockets().retire_standby();
    stepped.try_success();
  }

  void retire_and_finish(const Failure& failure) {
    on_each(loops_, retire, [this, failure](const Failure& /*none*/) { finish(failure); });
  }

  void finish(Failure failure) {
    if (failure && kind_ != Kind::start) {
      const Group& group = *parts_[std::min(prepared_, parts_.size() - 1)].group;
      failure = Error(fmt::format("group {} stays on {}, as the {} failed: {}", group.name(), group.transport_name(),
                                  kind_ == Kind::swap ? "swap" : "rebuild", failure.message()),
                      failure.code());
    }
    parts_.clear();  // so that a library that is no longer used has gone before anyone hears
    static_cast<void>(failure ? done_.try_failure(failure) : done_.try_success());
    if (turn_) turn_->try_success();
  }

  const Kind kind_;
  std::vector<Part> parts_;
  std::vector<Loop*> loops_;
  std::size_t prepared_ = 0;
  const Promise<void> done_;
  std::optional<Promise<void>> turn_;
};

}  // namespace

Future<void> start_transports(Group& group, Candidates candidates) {
  const auto swap = std::make_shared<Swap>(Swap::Kind::start, group);
  swap->add(group, std::move(candidates));
  return swap->run();
}

Future<void> rebuild_transports(Group& group, Loop* only) {
  const auto swap = std::make_shared<Swap>(Swap::Kind::rebuild, group);
  swap->add(group, Candidates(TransportChoice()), only);  // what is running is known only when its turn comes
  return swap->run();
}

}  // namespace detail

Future<void> swap_transports(std::vector<TransportSwap> swaps) {
  using detail::Group;
  if (swaps.empty()) return ready_future();
  // The future belongs to the caller's own group if that takes part, so that waiting for it there is refused.
  const auto own =
      std::find_if(swaps.begin(), swaps.end(), [](const auto& each) { return each.group->in_event_loop(); });
  const auto swap = std::make_shared<detail::Swap>(detail::Swap::Kind::swap,
                                                   Group::of(*(own != swaps.end() ? *own : swaps.front()).group));
  for (TransportSwap& each : swaps) swap->add(Group::of(*each.group), detail::Candidates(std::move(each.choice)));
  return swap->run();
}

}  // namespace loopyard
