#include "group/group.hpp"
#include "loop/loop.hpp"
#include "loop/simulations.hpp"
#include "support/host.hpp"
#include "support/report.hpp"
#include "support/slabs.hpp"

namespace loopyard::detail {

void Loop::begin() noexcept {
  running_in_ = Ref(&group_);
  group_.on_loop_started();
  backlog_.join();
  State expected = State::not_started;
  state_.compare_exchange_strong(expected, State::started);
}

void Loop::run_on_this_thread() noexcept {
  begin();
  const Entry entry(*this);
  const Running engine_code(Site(0));  // and not the task that is this thread's body
  pulse_.enter();
  try {
    if (cpu_) pin_this_thread(*cpu_);
    started_.try_success();
  } catch (...) {
    started_.try_failure(Failure::current());
  }
  while (!is_terminated()) turn(forever);
}

void Loop::start_manual() noexcept {
  begin();
  driver_.store(std::this_thread::get_id());
  started_.try_success();
}

void Loop::start_simulated() noexcept {
  begin();
  simulator_->join(*this);
  note_simulated_loop(*this);
  started_.try_success();
}

void Loop::end_unstarted(const Failure& cause) noexcept {
  if (!started_.try_failure(cause)) return;
  state_.store(State::shutdown);
  const Entry entry(*this);
  finish(cause);
}

void Loop::request_shutdown(State wanted, Duration quiet, Duration timeout) {
  const Ref<Loop> keep(this);  // it may end, and its engine go, before this returns
  {
    const std::lock_guard lock(shutdown_mutex_);
    quiet_ = std::min(quiet_, quiet);
    shutdown_by_ = std::min(shutdown_by_, after(now(), timeout));
  }
  State seen = state();
  while (seen < wanted && !state_.compare_exchange_weak(seen, wanted)) {
  }
  post([] {});
}

std::vector<Task> Loop::shutdown_now() {
  const Ref<Loop> keep(this);
  // Taken first, so that the loop does not run them as it ends; and again, for any that came in between.
  std::vector<Task> unstarted = mailbox_.take_users_tasks();
  shutdown();
  for (Task& task : mailbox_.take_users_tasks()) unstarted.push_back(std::move(task));
  return unstarted;
}

EventExecutor::HookId Loop::add_shutdown_hook(Task hook) {
  require_callable(hook, "add_shutdown_hook");
  const HookId id = hooks_.add(hook);
  if (id == 0) throw_shut_down();
  return id;
}

TimePoint Loop::shutdown_deadline() const {
  if (acted_on_ != state()) return {};
  if (is_shutdown()) return never;  // only releases are awaited, and they are events
  const std::lock_guard lock(shutdown_mutex_);
  return has_channels() ? shutdown_by_ : std::min(shutdown_by_, after(last_users_task_, quiet_));
}

void Loop::continue_shutdown(TimePoint now) noexcept {
  timers_.cancel_users_timers();
  if (acted_on_ == State::started && !is_shutdown()) {
    acted_on_ = State::shutting_down;
    sockets_.for_each([](Socket& socket) { socket.drain(); });
  }
  if (!is_shutdown()) {
    const bool is_over = now >= shutdown_deadline();
    if ((is_over || mailbox_.size() == 0) && run_hooks(false)) last_users_task_ = now;
    if (!is_over) return;
    state_.store(State::shutdown);
  }
  if (std::exchange(acted_on_, State::shutdown) != State::shutdown) {
    sockets_.for_each([](Socket& socket) { socket.cut_off(); });
  }
  if (sockets_.size() + pending_channels_ == (wake_socket_.is_detached() ? 0 : 1)) finish(fault_);
}

bool Loop::run_hooks(bool last_call) noexcept {
  bool ran = false;
  while (Task hook = hooks_.take(last_call)) {
    run_guarded(log(), "a shutdown hook", hook);
    ran = true;
  }
  return ran;
}

void Loop::finish(const Failure& cause) noexcept {
  // From here on, whatever would be posted runs on its caller's thread, so the queue only shrinks.
  mailbox_.close();
  timers_.close_inbox();
  while (mailbox_.size() != 0) {
    Task task;
    if (mailbox_.pop(task)) {
      run(task);
    } else {
      std::this_thread::yield();
    }
  }
  run_after_turn_tasks();
  timers_.cancel_users_timers();
  while (residents_.evict_all() || run_hooks(true)) {
  }

  if (!wake_socket_.is_detached()) sockets_.detach(wake_socket_);
  while (sockets_.size() != 0) static_cast<void>(sockets_.run(Duration::zero()));
  sockets_.retire_all();
  waker_->close_descriptor();
  timers_.disarm(trim_timer_);
  timer_count_.set(0);
  backlog_.leave();
  pulse_.leave();
  mailbox_.pool().trim(0);
  output_pool_.trim(0);
  spare_room_ = {};
  while (Slabs::pool().has_surplus()) Slabs::pool().trim_some();
  if (simulator_ != nullptr && running_in_) {
    forget_simulated_loop(*this);
    simulator_->leave(*this);
  }

  counting_home = nullptr;
  end_own_counting();
  const Ref<Group> group = std::move(running_in_);
  state_.store(State::terminated, std::memory_order_release);
  termination_.complete(cause);
  if (group) group->on_loop_terminated();
}

}  // namespace loopyard::detail
