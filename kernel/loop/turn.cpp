#include <cerrno>

#include "group/group.hpp"
#include "loop/loop.hpp"
#include "support/report.hpp"
#include "support/slabs.hpp"

namespace loopyard::detail {
namespace {

using namespace std::chrono_literals;

/// Tasks get their share of time, but at least so many and so long, to spread the cost of a poll...
constexpr std::size_t least_tasks_a_phase = 64;
constexpr Duration shortest_task_phase = 10us;

/// ...and never longer than this, so that a stall in I/O is not answered by another in tasks.
constexpr Duration longest_task_phase = 2ms;

/// After so many tasks from other threads in a row, the loop waits a little for more before it looks elsewhere...
constexpr std::uint64_t least_stream = 4;
constexpr Duration batch_wait = 5us;

/// ...and longer in a flood, so that it reads further behind the line that the producer is writing.
constexpr std::uint64_t least_flood = 128;
constexpr Duration flood_wait = 20us;

constexpr Duration trim_delay = 1s;
constexpr Duration trim_pause = 20ms;
constexpr Duration rebuild_retry_delay = 1s;

/// How often a poller that fails at once is tried again while no new one can be had.
constexpr Duration broken_poller_rest = 10ms;

}  // namespace

void Loop::step() noexcept {
  const Entry entry(*this);
  turn(Duration::zero());
}

bool Loop::turn(Duration max_wait) noexcept {
  const TimePoint start = now();
  io_started_ = never;
  const Select choice = select(start);
  if (choice != Select::skip) wait_for_events(start, choice == Select::block ? max_wait : Duration::zero());

  const bool had_io = io_started_ != never;
  TimePoint time = now();
  const bool worked = had_io || has_work() || next_deadline() <= time;
  if (worked) {
    if (!had_io) begin_work(time);
    sockets_.run_deferred();
    timers_.expire(time);
    run_tasks(time, time - io_started_);
    run_after_turn_tasks();
    sockets_.run_deferred();

    last_work_ = now();
    io_time_.add(time - io_started_);
    task_time_.add(last_work_ - time);
    time = last_work_;
    load_.stop(time);
    if (std::exchange(ran_users_task_, false)) last_users_task_ = time;
    if (!trim_timer_.is_armed() && has_surplus()) timers_.arm(trim_timer_, after(time, trim_delay));
  }
  timer_count_.set(timers_.wheel().size() - (trim_timer_.is_armed() ? 1 : 0));
  turns_.add(1);
  if (is_shutting_down()) continue_shutdown(time);
  pulse_.end_turn();
  return worked;
}

Select Loop::select(TimePoint now) noexcept {
  // A simulator, a hand-over and a shutdown each need the transport to run.
  if (!strategy_.decide || simulator_ != nullptr || sockets_.is_handing_over() || is_shutting_down())
    return Select::block;
  Select choice = Select::block;
  run_guarded(log(), "a select strategy", [&] { choice = strategy_.decide({has_work(), now - last_work_}); });
  return choice;
}

bool Loop::has_work() const noexcept {
  return mailbox_.size() != 0 || sockets_.is_restless() || !after_turn_.empty() || timers_.has_mail();
}

TimePoint Loop::next_deadline() {
  return std::min(timers_.wheel().next_attention(), is_shutting_down() ? shutdown_deadline() : never);
}

TimePoint Loop::next_work() noexcept { return has_work() ? now() : next_deadline(); }

void Loop::wait_for_events(TimePoint start, Duration max_wait) noexcept {
  Duration wait{};
  if (max_wait > Duration::zero() && !has_work()) {
    const TimePoint deadline = std::min(next_deadline(), after(start, max_wait));
    waker_->will_sleep(deadline);
    if (!has_work()) wait = deadline == never ? forever : std::max(deadline - start, wait);
  }
  if (sockets_.has_transport()) {
    judge_wait(sockets_.run(wait), start, wait);
  } else {
    static_cast<void>(sockets_.run(wait));  // it may have a hand-over to finish
    waker_->sleep(wait);
  }
  waker_->woke();
}

void Loop::begin_work(TimePoint now) noexcept {
  waker_->woke();
  io_started_ = now;
  load_.start(now);
  pulse_.begin_turn(now);
  mailbox_.probe().catch_up(now);
}

/// Replaces a transport that fails, or that keeps returning early with nothing.
void Loop::judge_wait(Errno error, TimePoint start, Duration wait) noexcept {
  if (error == EINTR) return;
  if (error == 0) {
    if (io_started_ != never) premature_wake_ups_ = 0;
    if (io_started_ != never || wait == Duration::zero() || clock_ || rebuild_threshold_ < 3) return;
    premature_wake_ups_ = now() < after(start, wait) ? premature_wake_ups_ + 1 : 0;
    if (premature_wake_ups_ < rebuild_threshold_) return;
  }
  if (start < next_rebuild_ || is_shutting_down()) {
    if (io_started_ == never) waker_->sleep(std::min(wait, broken_poller_rest));
    return;
  }
  report(log(), LogLevel::warning, "{} rebuilds its transport, which {}", name_,
         error != 0 ? "failed: " + errno_code(error).message()
                    : fmt::format("woke early with nothing {} times in a row", premature_wake_ups_));
  next_rebuild_ = never;
  group_.rebuild(*this).add_listener([self = Ref(this)](const Future<void>& rebuilt) {
    if (!rebuilt.is_success()) report(self->log(), LogLevel::error, "{}", rebuilt.failure().message());
    // Even after success, in case the fault is the plugin's and not the instance's.
    self->post([self] { self->next_rebuild_ = after(self->now(), rebuild_retry_delay); });
  });
}

void Loop::run_tasks(TimePoint start, Duration io_time) noexcept {
  const int ratio = io_ratio();
  const Duration share = ratio == 100 ? forever : std::max(io_time / ratio * (100 - ratio), shortest_task_phase);
  // The clock is read after 2, 4, 8... tasks, so that slow ones are noticed early and quick ones pay little.
  std::size_t next_look = 2;
  std::uint64_t batch_start = mailbox_.shared_pops();
  for (std::size_t count = 1;; ++count) {
    {
      Task task;
      if (!mailbox_.pop(task)) {
        const std::uint64_t streamed = mailbox_.shared_pops() - std::exchange(batch_start, mailbox_.shared_pops());
        if (streamed < least_stream || !await_batch(task, streamed < least_flood ? batch_wait : flood_wait)) break;
      }
      run(task);
    }
    if (count != next_look) continue;
    const Duration spent = now() - start;
    if (spent >= longest_task_phase) break;
    if (count >= least_tasks_a_phase && (spent >= share || spent == Duration::zero())) break;
    next_look += std::min(count, least_tasks_a_phase);
  }
}

/// Following a producer task by task would pull each cache line from under it, and sleeping would cost it a signal.
bool Loop::await_batch(Task& empty, Duration wait) noexcept {
  if (clock_) return false;
  for (const TimePoint until = now() + wait; now() < until;) {
  }
  return mailbox_.pop(empty);
}

void Loop::report_thrown_by_task() const noexcept {
  report(log(), LogLevel::warning, "a task on {} threw: {}", name_, Failure::current().message());
}

void Loop::run_after_turn_tasks() noexcept {
  if (after_turn_.empty()) return;
  for (Task& task : std::exchange(after_turn_, {})) run(task);
}

bool Loop::has_surplus() noexcept {
  return mailbox_.pool().has_surplus() || output_pool_.has_surplus() || Slabs::pool().has_surplus() ||
         spare_room_.has_surplus() || timers_.wheel().has_surplus();
}

void Loop::trim() noexcept {
  // A loop that is still busy would only map the pages again.
  if (load_.busy_ratio(now()) > 0.25) return;
  for (PagePool* pool : {&mailbox_.pool(), &output_pool_, &Slabs::pool()}) pool->trim_some();
  spare_room_.trim_some();
  if (timers_.wheel().has_surplus()) timers_.wheel().trim();
  if (has_surplus()) timers_.arm(trim_timer_, after(now(), trim_pause));
}

}  // namespace loopyard::detail
