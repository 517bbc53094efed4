#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>

#include <loopyard/detail/invoke.hpp>
#include <loopyard/event_loop.hpp>
#include <loopyard/future.hpp>

#include "loop/simulations.hpp"
#include "support/report.hpp"
#include "support/timed_wait.hpp"

namespace loopyard::detail {
namespace {

/// Sleepers share a few condition variables, so that a future needs none of its own.
struct ParkingSpot {
  std::mutex mutex;
  std::condition_variable done;
};

ParkingSpot& spot_for(const FutureCore* future) {
  static auto* const spots = new std::array<ParkingSpot, 61>;  // never destroyed: threads may outlive `main`
  return (*spots)[reinterpret_cast<std::uintptr_t>(future) / alignof(std::max_align_t) % spots->size()];
}

constexpr std::uintptr_t running_flag = 1;

/// Keeps the shared count from zero while part of the true count is elsewhere.
constexpr std::int64_t counting_bias = std::int64_t{1} << 62;

/// Listeners that complete other futures nest only so deep. The rest are posted, or failing that wait here.
constexpr int max_listener_depth = 8;

struct Notification {
  int depth = 0;
  std::deque<Ref<FutureCore>>* overflow = nullptr;  // made when first needed, and owned by the outermost call
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Notification notification;

}  // namespace

constinit thread_local const Home* counting_home = nullptr;

void Home::begin_own_counting() noexcept {
  if (futures_.fetch_add(counting_bias, std::memory_order_relaxed) == 0) add_ref();
}

void Home::end_own_counting() noexcept { drop_futures(counting_bias - std::exchange(own_futures_, 0)); }

void Home::add_future() noexcept {
  if (counting_home == this) {
    ++own_futures_;
  } else if (futures_.fetch_add(1, std::memory_order_relaxed) == 0) {
    add_ref();
  }
}

void Home::drop_future() noexcept {
  if (counting_home == this) {
    --own_futures_;
  } else {
    drop_futures(1);
  }
}

void Home::drop_futures(std::int64_t count) noexcept {
  if (futures_.fetch_sub(count, std::memory_order_acq_rel) == count) drop_ref();
}

FutureCore::FutureCore(Home* home) noexcept : home_(home) {
  if (home_ != nullptr) home_->add_future();
}

FutureCore::~FutureCore() {
  for (Listener* listener = newest_in(listeners_.load(std::memory_order_relaxed)); listener != nullptr;) {
    delete std::exchange(listener, listener->next_);
  }
  if (home_ != nullptr) home_->drop_future();
}

Listener* FutureCore::newest_in(std::uintptr_t listeners) noexcept {
  return reinterpret_cast<Listener*>(listeners & ~running_flag);
}

Failure FutureCore::failure() const {
  const Status outcome = status();
  if (outcome == Status::cancelled) return Cancelled();
  return outcome == Status::failed ? Failure(failure_) : Failure();
}

bool FutureCore::set_uncancellable() noexcept {
  Status seen = Status::pending;
  return status_.compare_exchange_strong(seen, Status::uncancellable) || seen == Status::uncancellable;
}

bool FutureCore::claim() noexcept {
  Status seen = status_.load(std::memory_order_relaxed);
  while (seen < Status::completing) {
    if (status_.compare_exchange_weak(seen, Status::completing)) return true;
  }
  return false;
}

bool FutureCore::try_fail(const Failure& failure) noexcept {
  if (!claim()) return false;
  publish(failure ? failure : Error("failed with an empty Failure"));
  return true;
}

bool FutureCore::cancel() noexcept {
  Status seen = Status::pending;
  if (!status_.compare_exchange_strong(seen, Status::cancelled)) return false;
  // A listener, or the closure that goes, may drop the caller's own handle.
  if (listeners_.load() == 0) {
    wake_sleepers();
    on_cancelled();
  } else {
    const Ref<FutureCore> keep(this);
    on_cancelled();
    announce();
  }
  return true;
}

void FutureCore::drop_promise() noexcept {
  if (promises_.fetch_sub(1, std::memory_order_acq_rel) == 1 && status() < Status::completing && !is_unobserved()) {
    try_fail(BrokenPromise());
  }
}

bool FutureCore::is_unobserved() const noexcept { return is_unique() && listeners_.load() == 0; }

void FutureCore::publish(const Failure& failure) noexcept {
  failure_ = failure.exception();
  publish(Status::failed);
}

void FutureCore::publish(Status outcome) noexcept {
  status_.store(outcome);
  announce();
}

// A sleeper or a listener makes itself known and then looks at the status; this does the reverse, so one of the two
// always sees the other.
void FutureCore::announce() noexcept {
  wake_sleepers();
  if (listeners_.load() != 0) notify_listeners();
}

void FutureCore::wake_sleepers() noexcept {
  if (!has_sleepers_.load()) return;
  ParkingSpot& spot = spot_for(this);
  {
    const std::lock_guard lock(spot.mutex);
  }
  spot.done.notify_all();
}

void FutureCore::add_listener(Listener* listener) noexcept {
  std::uintptr_t seen = listeners_.load(std::memory_order_relaxed);
  do {
    listener->next_ = newest_in(seen);
  } while (!listeners_.compare_exchange_weak(seen, reinterpret_cast<std::uintptr_t>(listener) | (seen & running_flag)));
  if (!is_done() || (seen & running_flag) != 0) return;
  const Ref<FutureCore> keep(this);  // the listener may drop the caller's handle
  notify_listeners();
}

void FutureCore::notify_listeners() noexcept {
  const bool too_deep = notification.depth >= max_listener_depth;
  if (home_ && (too_deep || (home_ != counting_home && !home_->is_current()))) {
    // It looks again when it runs, since a channel may have moved by then.
    Task later = [self = Ref(this)] { self->notify_listeners(); };
    if (home_->post(later)) return;
  }
  if (too_deep) {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): as with a post, there is no caller to tell
    if (notification.overflow == nullptr) notification.overflow = new std::deque<Ref<FutureCore>>;
    notification.overflow->emplace_back(this);
    return;
  }
  ++notification.depth;
  run_listeners();
  if (notification.depth == 1 && notification.overflow != nullptr) {
    for (auto& waiting = *notification.overflow; !waiting.empty(); waiting.pop_front())
      waiting.front()->run_listeners();
    delete std::exchange(notification.overflow, nullptr);
  }
  --notification.depth;
}

// One thread at a time runs them, so that one added meanwhile runs last.
void FutureCore::run_listeners() noexcept {
  std::uintptr_t taken = listeners_.load();
  do {
    if (taken == 0 || (taken & running_flag) != 0) return;
  } while (!listeners_.compare_exchange_weak(taken, running_flag));

  for (;; taken = listeners_.exchange(running_flag)) {
    Listener* oldest = nullptr;
    for (Listener* listener = newest_in(taken); listener != nullptr;) {
      oldest = std::exchange(listener, std::exchange(listener->next_, oldest));
    }
    while (oldest != nullptr) {
      const std::unique_ptr<Listener> listener(std::exchange(oldest, oldest->next_));
      try {
        listener->notify(*this);
      } catch (...) {
        report(home_ != nullptr ? home_->log() : standard_log(), LogLevel::warning, "a future's listener threw: {}",
               Failure::current().message());
      }
    }
    std::uintptr_t none_added = running_flag;
    if (listeners_.compare_exchange_strong(none_added, 0)) return;
  }
}

bool FutureCore::wait(Duration timeout) {
  if (is_done() || timeout <= Duration::zero()) return is_done();
  if (home_ != nullptr) return home_->wait(*this, timeout);
  step_own_simulation(*this, timeout);
  return park(timeout);
}

bool FutureCore::park(Duration timeout) {
  ParkingSpot& spot = spot_for(this);
  std::unique_lock lock(spot.mutex);
  has_sleepers_.store(true);
  return wait_towards(spot.done, lock, after(std::chrono::steady_clock::now(), timeout), [this] { return is_done(); });
}

void FutureCore::sync() {
  wait(forever);
  if (status() != Status::succeeded) failure().rethrow();
}

void FutureCore::take_once() {
  if (taken_.exchange(true)) throw Error("the future's value cannot be copied, and has already been taken");
}

void execute_or_run(Executor& executor, Task task) {
  // A loop takes it as one of the engine's own, which no bound refuses and `shutdown_now` leaves.
  if (auto* const loops = dynamic_cast<EventExecutor*>(&executor)) {
    if (!loops->next().home().post(task)) task();
    return;
  }
  // `execute` consumes its task even when it throws, so the two ways share it.
  const auto shared = std::make_shared<Task>(std::move(task));
  try {
    executor.execute([shared] { std::exchange(*shared, Task())(); });
  } catch (const RejectedExecution&) {
    if (*shared) (*shared)();
  }
}

void throw_empty_callable(const char* where) { throw_bad_argument("{} was given an empty callable", where); }
void throw_empty_batch() { throw_bad_argument("invoke_any was given an empty range of tasks"); }
void throw_empty_future() { throw Error("this Future is empty: it was default-constructed or moved from"); }
void throw_already_complete() { throw Error("the promise has already been completed"); }

}  // namespace loopyard::detail

loopyard::Future<void> loopyard::ready_future() {
  const Promise<void> promise;
  promise.try_success();
  return promise.future();
}
