#include "loop/loop.hpp"

#include "group/group.hpp"
#include "support/report.hpp"

namespace loopyard::detail {
namespace {

/// Does nothing, but on the future's loop: so whichever thread completes the future also wakes that loop.
struct WakeUp final : Listener {
  void notify(FutureCore& /*future*/) override {}
};

}  // namespace

constinit thread_local EventLoop* current_loop = nullptr;
constinit thread_local const Loop::Entry* Loop::Entry::innermost = nullptr;

void check_io_ratio(int ratio) {
  if (ratio < 1 || ratio > 100) throw_bad_argument("io_ratio is {}, but must be from 1 to 100", ratio);
}

Loop::Loop(LoopSetup setup)
    : group_(Group::of(setup.group)),
      index_(setup.index),
      name_(std::move(setup.name)),
      log_(group_.shared_log()),
      clock_(group_.clock()),
      simulator_(group_.simulator()),
      serves_sockets_(group_.serves_sockets()),
      rejection_handler_(setup.rejection_handler ? std::move(setup.rejection_handler) : reject()),
      cpu_(setup.cpu),
      rebuild_threshold_(setup.rebuild_threshold),
      io_ratio_(setup.io_ratio),
      caller_spin_(setup.select_strategy.caller_spin),
      waker_(make_ref<Waker>()),
      mailbox_(setup.max_pending_tasks, setup.task_queue_factory, *waker_, clock_.get()),
      strategy_(std::move(setup.select_strategy)),
      timers_(now(), *waker_),
      last_work_(now()),
      last_users_task_(last_work_),
      load_(last_work_),
      pulse_(group_.watchdog(), name_),
      backlog_(*this, group_.budget()) {
  begin_own_counting();
}

Loop::~Loop() = default;

EventLoopGroup& Loop::group() const noexcept { return group_; }

RejectedExecution Loop::shut_down_error() const {
  return RejectedExecution(fmt::format("{} has shut down, and takes no more work", name_), Errc::loop_shut_down);
}

void Loop::throw_shut_down() const { throw shut_down_error(); }

void Loop::refuse(Task& task) {
  rejections_.fetch_add(1, std::memory_order_relaxed);
  rejection_handler_(std::move(task), *this);
}

void Loop::refuse_as_shut_down() {
  rejections_.fetch_add(1, std::memory_order_relaxed);
  throw_shut_down();
}

void Loop::execute_after_turn(Task task) {
  require_callable(task, "execute_after_turn");
  if (!in_event_loop()) {
    return execute([this, task = std::move(task)]() mutable { after_turn_.push_back(std::move(task)); });
  }
  if (is_shutdown()) throw_shut_down();
  after_turn_.push_back(std::move(task));
}

void Loop::set_io_ratio(int ratio) {
  check_io_ratio(ratio);
  io_ratio_.store(ratio, std::memory_order_relaxed);
}

void Loop::set_select_strategy(SelectStrategy strategy) {
  caller_spin_.store(strategy.caller_spin, std::memory_order_relaxed);
  post([this, strategy = std::move(strategy)]() mutable { strategy_ = std::move(strategy); });
}

LoopStats Loop::stats() const noexcept {
  const TimePoint time = now();
  return {.channels = channel_count_.load(std::memory_order_relaxed),
          .pending_tasks = pending_tasks(),
          .timers = timer_count_.get(),
          .queued_bytes = backlog_.bytes(),
          .busy_ratio = load_.busy_ratio(time),
          .queue_delay = mailbox_.delay(time),
          .blocked_for = pulse_.blocked_for(time),
          .busy_time = load_.busy_time(time),
          .io_time = io_time_.get(),
          .task_time = task_time_.get(),
          .bytes_read = bytes_read_.get(),
          .bytes_written = bytes_written_.get(),
          .turns = turns_.get(),
          .wake_ups = waker_->signals(),
          .hand_overs = hand_overs_.get(),
          .rejections = rejections_.load(std::memory_order_relaxed),
          .stalls = pulse_.stalls(),
          .evictions = backlog_.evictions()};
}

bool Loop::is_held_up_by_caller() const noexcept {
  for (const Entry* entry = Entry::innermost; entry != nullptr; entry = entry->outer) {
    if (entry->loop.get() == this || (simulator_ != nullptr && entry->loop->simulator_ == simulator_)) return true;
  }
  return false;
}

bool Loop::wait(FutureCore& future, Duration timeout) {
  if (is_held_up_by_caller()) {
    throw BlockingOperation(
        fmt::format("waiting here would block {} for ever: use add_listener, then or co_await", name_));
  }
  if (simulator_ != nullptr) {
    const TimePoint limit = after(now(), timeout);
    while (!future.is_done() && simulator_->step(limit)) {
    }
    if (!future.is_done() && limit == never) {
      throw Error("waiting for a future that can never be done: nothing in the simulation can make progress");
    }
    return future.is_done();
  }

  const TimePoint start = std::chrono::steady_clock::now();
  const auto left = [&](Duration allowed) { return allowed - (std::chrono::steady_clock::now() - start); };
  if (driver_.load() == std::this_thread::get_id()) {
    future.add_listener(new WakeUp);
    while (!future.is_done() && !is_terminated() && left(timeout) > Duration::zero()) run_once(left(timeout));
  }
  const Duration spin = std::min(caller_spin_.load(std::memory_order_relaxed), timeout);
  while (!future.is_done() && left(spin) > Duration::zero()) {
  }
  return future.is_done() || future.park(left(timeout));
}

bool Loop::run_once(Delay max_wait) {
  if (is_held_up_by_caller()) {
    throw BlockingOperation(fmt::format("run_once was called from inside a turn of {}", name_));
  }
  const Entry entry(*this);  // before the lock, which must not outlive the loop
  const std::lock_guard lock(drive_mutex_);
  if (driver_.load() != std::this_thread::get_id()) {
    throw Error(fmt::format("{} can be driven only by the thread that made it", name_));
  }
  const bool worked = !is_terminated() && turn(max_wait);
  while (is_abandoned_ && !is_terminated()) turn(forever);
  return worked;
}

void Loop::take_over() noexcept {
  if (driver_.load() == std::thread::id()) return;
  const std::lock_guard lock(drive_mutex_);
  driver_.store(std::this_thread::get_id());
}

void Loop::abandon() noexcept {
  if (driver_.load() == std::this_thread::get_id()) is_abandoned_ = true;
}

void Loop::watch_waker() {
  try {
    if (simulator_ == nullptr && wake_socket_.is_detached()) wake_socket_.attach();
  } catch (const std::system_error& error) {
    end_for_want_of_waker(error.code());
    throw;
  }
}

/// If it went to sleep in its transport, nothing could wake it, not even a shutdown.
void Loop::end_for_want_of_waker(std::error_code cause) noexcept {
  fault_ =
      Error(fmt::format("{} shuts down, as no transport will watch its wake-up descriptor: {}", name_, cause.message()),
            cause);
  shutdown();
}

void Loop::count_hand_over() noexcept {
  hand_overs_.add(1);
  premature_wake_ups_ = 0;
  next_rebuild_ = {};
}

void Loop::WakeSocket::attach() {
  set_descriptor(loop_.waker_->open_descriptor());
  if (const Errno error = loop_.sockets_.attach(*this)) {
    throw std::system_error(errno_code(error), "it cannot watch the loop's wake-up descriptor");
  }
  on_handed_over();
}

void Loop::WakeSocket::on_ready(Readiness /*ready*/) noexcept { loop_.waker_->clear_descriptor(); }

void Loop::WakeSocket::on_handed_over() noexcept {
  loop_.sockets_.transport_of(*this).set_interest(id(), {.readable = true});
}

void Loop::WakeSocket::on_detached(Errno error) noexcept {
  if (error == 0) return;
  loop_.end_for_want_of_waker(errno_code(error));
  report(loop_.log(), LogLevel::error, "{}", loop_.fault_.message());
}

}  // namespace loopyard::detail

std::shared_ptr<loopyard::EventLoop> loopyard::make_loop(LoopSetup setup) {
  detail::check_io_ratio(setup.io_ratio);
  return {new detail::Loop(std::move(setup)), [](detail::Loop* loop) {
            loop->end_unstarted(Error("the loop was dropped before it started"));
            loop->drop_ref();
          }};
}
