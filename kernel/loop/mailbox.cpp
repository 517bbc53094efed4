#include "loop/mailbox.hpp"

#include <algorithm>

#include <loopyard/error.hpp>
#include <loopyard/group_options.hpp>

namespace loopyard::detail {
namespace {

constexpr int least_bound = 16;

std::unique_ptr<TaskQueue> make_custom_queue(const TaskQueueFactory& factory, int max_pending) {
  if (!factory) return nullptr;
  auto queue = factory(static_cast<std::size_t>(std::max(max_pending, least_bound)));
  if (!queue) throw Error("the task queue factory returned null");
  return queue;
}

}  // namespace

Mailbox::Mailbox(int max_pending, const TaskQueueFactory& factory, Waker& waker, const Clock* clock)
    : waker_(waker),
      max_pending_(max_pending == unbounded_tasks ? 0 : static_cast<std::size_t>(std::max(max_pending, least_bound))),
      custom_(make_custom_queue(factory, max_pending)),
      probe_(clock),
      is_guarded_(custom_ || max_pending_ != 0) {}

Mailbox::~Mailbox() {
  while (custom_pushers_.load() != 0) std::this_thread::yield();
}

bool Mailbox::reserve() noexcept {
  std::size_t pending = users_tasks_.load(std::memory_order_relaxed);
  while (pending < max_pending_) {
    if (users_tasks_.compare_exchange_weak(pending, pending + 1, std::memory_order_relaxed)) return true;
  }
  return false;
}

bool Mailbox::push_custom(Task& task, bool wakes) noexcept {
  std::size_t size = custom_size_.load();
  do {
    if ((size & closed_flag) != 0) return false;
  } while (!custom_size_.compare_exchange_weak(size, size + 1));
  const Ref<Waker> sleeper = wakes ? waker_.claim() : Ref<Waker>();
  ++custom_pushers_;
  if (wakes) begin_timing(task, custom_pushes_++);
  custom_->push(std::move(task));
  --custom_pushers_;
  if (sleeper) sleeper->signal();
  return true;
}

bool Mailbox::pop_queued(Task& empty) noexcept {
  if (custom_) {
    empty = custom_->pop();
    if (empty) --custom_size_;
    end_timing(empty);
  } else if (!own_.pop(empty, slots_.head())) {
    pop_shared(empty);
  }
  if (empty && max_pending_ != 0 && !is_essential(empty)) users_tasks_.fetch_sub(1, std::memory_order_relaxed);
  return static_cast<bool>(empty);
}

bool Mailbox::pop_guarded(Task& empty) noexcept {
  const std::lock_guard lock(consumer_);
  if (kept_.empty()) return pop_queued(empty);
  empty = std::move(kept_.front());
  kept_.pop_front();
  --kept_size_;
  return true;
}

std::vector<Task> Mailbox::take_users_tasks() {
  std::vector<Task> taken;
  const std::lock_guard lock(consumer_);
  if (!is_guarded_.exchange(true)) fence_.flush_other_threads();
  while (is_inside_.load()) std::this_thread::yield();
  const std::size_t queued = size() - kept_.size();
  ++kept_size_;  // never empty meanwhile, so that the loop neither sleeps nor ends
  for (std::size_t index = 0; index < queued; ++index) {
    Task task;
    while (!pop_queued(task)) std::this_thread::yield();
    if (is_essential(task)) {
      kept_.push_back(std::move(task));
    } else {
      taken.push_back(std::move(task));
    }
  }
  kept_size_ = kept_.size();
  return taken;
}

void Mailbox::close() noexcept {
  is_guarded_.store(true);
  slots_.close();
  custom_size_.fetch_or(closed_flag);
}

}  // namespace loopyard::detail
