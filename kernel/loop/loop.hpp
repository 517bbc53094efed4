#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <loopyard/event_loop.hpp>
#include <loopyard/group_options.hpp>

#include "loop/load_meter.hpp"
#include "loop/mailbox.hpp"
#include "loop/shutdown_hooks.hpp"
#include "loop/spare_room.hpp"
#include "loop/switchboard.hpp"
#include "loop/termination.hpp"
#include "loop/timers.hpp"
#include "loop/waker.hpp"
#include "oversight/budget.hpp"
#include "oversight/watchdog.hpp"
#include "support/clock.hpp"
#include "support/counter.hpp"

namespace loopyard::detail {

class Group;

/// The one kind of loop. A thread, a host program or a simulator drives it, a turn at a time.
/// Futures and channels count it, so what is left of it after it ends is there to refuse them.
/// Its intake is in loop.cpp, its turn in turn.cpp, and its start and end in lifecycle.cpp.
class Loop final : public ManualLoop, public Home, public SteppedLoop {
 public:
  enum class State : std::uint8_t { not_started, started, shutting_down, shutdown, terminated };

  explicit Loop(LoopSetup setup);
  ~Loop() override;

  [[nodiscard]] static Loop& of(EventLoop& loop) noexcept { return static_cast<Loop&>(loop); }

  // EventLoop.
  void execute(Task task) override { take(task, Mailbox::From::elsewhere); }
  void lazy_execute(Task task) override { take(task, Mailbox::From::elsewhere_lazily); }
  [[nodiscard]] bool try_execute(Task& task) override { return offer(task, Mailbox::From::elsewhere); }
  void execute_after_turn(Task task) override;
  [[nodiscard]] const RefCounted* lifetime() const noexcept override { return this; }
  [[nodiscard]] TimePoint now() const noexcept override { return time_by(clock_.get()); }
  [[nodiscard]] EventLoopGroup& group() const noexcept override;
  [[nodiscard]] std::size_t index() const noexcept override { return index_; }
  [[nodiscard]] const std::string& name() const noexcept override { return name_; }
  [[nodiscard]] int io_ratio() const noexcept override { return io_ratio_.load(std::memory_order_relaxed); }
  void set_io_ratio(int ratio) override;
  [[nodiscard]] LoopStats stats() const noexcept override;
  [[nodiscard]] Future<Watch> watch(int descriptor, Readiness interest, std::function<void(Readiness)> on_ready,
                                    Site site) override;
  [[nodiscard]] Home& home() noexcept override { return *this; }
  [[nodiscard]] Residents& residents() noexcept override { return residents_; }
  bool run_once(Delay max_wait) override;

  void shutdown() override { request_shutdown(State::shutdown, {}, {}); }
  std::vector<Task> shutdown_now() override;
  [[nodiscard]] bool is_shutting_down() const noexcept override { return state() >= State::shutting_down; }
  [[nodiscard]] bool is_shutdown() const noexcept override { return state() >= State::shutdown; }
  [[nodiscard]] bool is_terminated() const noexcept override { return state() == State::terminated; }
  [[nodiscard]] Future<void> termination_future() const override { return termination_.future(); }
  HookId add_shutdown_hook(Task hook) override;
  bool remove_shutdown_hook(HookId hook) override { return hooks_.remove(hook); }
  void begin_graceful_shutdown(Duration quiet, Duration timeout) override {
    request_shutdown(State::shutting_down, quiet, timeout);
  }

  // Home.
  [[nodiscard]] bool is_current() const noexcept override { return in_event_loop(); }
  bool post(Task& task) noexcept override { return mailbox_.post(task, origin(Mailbox::From::elsewhere)); }
  bool wait(FutureCore& future, Duration timeout) override;
  [[nodiscard]] Log& log() const noexcept override { return *log_; }

  // SteppedLoop.
  [[nodiscard]] TimePoint next_work() noexcept override;
  void step() noexcept override;

  // For the rest of the kernel. [any thread]

  bool post(Task&& task) noexcept { return post(task); }
  [[nodiscard]] RejectedExecution shut_down_error() const;
  [[noreturn]] void throw_shut_down() const;

  /// False of a loop in a group with no transport.
  [[nodiscard]] bool serves_sockets() const noexcept { return serves_sockets_; }
  void set_select_strategy(SelectStrategy strategy);
  [[nodiscard]] Simulator* simulator() const noexcept { return simulator_; }

  /// Whether the loop cannot go on until the caller returns: the caller is inside one of its turns, even by way of
  /// another loop that it drives, or inside a step of its simulation.
  [[nodiscard]] bool is_held_up_by_caller() const noexcept;
  [[nodiscard]] std::size_t pending_tasks() const noexcept { return mailbox_.size(); }
  [[nodiscard]] const LoadMeter& load() const noexcept { return load_; }

  /// Channels given to the loop, counted from before they arrive until they are gone.
  [[nodiscard]] std::atomic<std::size_t>& channel_count() noexcept { return channel_count_; }

  // For its group, which calls one of these once.

  /// Pins the calling thread if asked to, and takes turns until the loop ends.
  void run_on_this_thread() noexcept;
  void start_manual() noexcept;
  void start_simulated() noexcept;
  void end_unstarted(const Failure& cause) noexcept;

  /// Lets the calling thread drive a manual loop whose own thread may be gone.
  void take_over() noexcept;

  /// Nobody will drive a manual loop again, so the `run_once` that the caller is inside must see it to its end.
  void abandon() noexcept;
  [[nodiscard]] Future<void> started() const { return started_.future(); }

  // [loop thread]

  [[nodiscard]] Timers& timers() noexcept { return timers_; }
  [[nodiscard]] Switchboard& sockets() noexcept { return sockets_; }
  [[nodiscard]] Backlog& backlog() noexcept { return backlog_; }
  [[nodiscard]] PagePool& output_pool() noexcept { return output_pool_; }
  [[nodiscard]] SpareRoom& spare_room() noexcept { return spare_room_; }

  /// Room for the list that one call to the transport borrows, so that no send has to clear its own.
  [[nodiscard]] std::array<ByteView, max_send_pieces>& send_pieces() noexcept { return send_pieces_; }

  /// Whether the channels that were here have been told to drain, so that a newcomer must be too.
  [[nodiscard]] bool is_draining() const noexcept { return acted_on_ != State::started; }

  /// Lends the wake-up descriptor to the first transport. If that fails, it ends the loop and throws.
  void watch_waker();
  void count_hand_over() noexcept;
  void count_read(std::size_t bytes) noexcept { bytes_read_.add(bytes); }
  void count_written(std::size_t bytes) noexcept { bytes_written_.add(bytes); }

  /// Channels that have no transport just now, and that the loop must still wait for before it ends.
  void add_pending_channel() noexcept { ++pending_channels_; }
  void remove_pending_channel() noexcept { --pending_channels_; }

  /// Channels on their way to a loop that may yet send them back. A graceful shutdown waits, until its deadline.
  void add_absent_channel() noexcept { ++absent_channels_; }
  void remove_absent_channel() noexcept { --absent_channels_; }

  /// An event has come, so the wait is over.
  void note_io() noexcept {
    if (io_started_ == never) begin_work(now());
  }

 private:
  /// The wake-up descriptor, which changes transport like any other socket.
  class WakeSocket final : public Socket {
   public:
    explicit WakeSocket(Loop& loop) noexcept : Socket(SocketRole::watched, no_descriptor), loop_(loop) {}
    void attach();
    void on_ready(Readiness ready) noexcept override;
    void on_handed_over() noexcept override;
    void on_detached(Errno error) noexcept override;
    void drain() noexcept override {}
    void cut_off() noexcept override {}

   private:
    Loop& loop_;
  };

  [[nodiscard]] State state() const noexcept { return state_.load(std::memory_order_acquire); }

  /// Makes the calling thread the loop's, for as long as it lives.
  struct Entry {
    explicit Entry(Loop& entered) noexcept
        : loop(&entered), outer(std::exchange(innermost, this)), outer_home(std::exchange(counting_home, &entered)) {
      current_loop = &entered;
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      innermost = outer;
      current_loop = outer != nullptr ? outer->loop.get() : nullptr;
      counting_home = outer_home;
    }

    static constinit thread_local const Entry* innermost;
    const Ref<Loop> loop;  // its last turn may drop its group
    const Entry* const outer;
    const Home* const outer_home;  // null if the outer loop has ended
  };

  [[nodiscard]] Mailbox::From origin(Mailbox::From unless_here) const noexcept {
    return in_event_loop() ? Mailbox::From::loop : unless_here;
  }

  void take(Task& task, Mailbox::From unless_here) {
    if (!offer(task, unless_here)) [[unlikely]] {
      refuse(task);
    }
  }

  bool offer(Task& task, Mailbox::From unless_here) {
    if (!task) throw_empty_callable("execute");
    const Mailbox::Offer offer = is_shutdown() ? Mailbox::Offer::closed : mailbox_.offer(task, origin(unless_here));
    if (offer == Mailbox::Offer::closed) refuse_as_shut_down();
    return offer == Mailbox::Offer::taken;
  }

  void refuse(Task& task);
  [[noreturn]] void refuse_as_shut_down();

  bool turn(Duration max_wait) noexcept;
  [[nodiscard]] Select select(TimePoint now) noexcept;
  [[nodiscard]] bool has_work() const noexcept;
  [[nodiscard]] TimePoint next_deadline();
  void wait_for_events(TimePoint start, Duration max_wait) noexcept;
  void judge_wait(Errno error, TimePoint start, Duration wait) noexcept;
  void begin_work(TimePoint now) noexcept;
  void run_tasks(TimePoint start, Duration io_time) noexcept;
  [[nodiscard]] bool await_batch(Task& empty, Duration wait) noexcept;
  void run(Task& task) noexcept {
    ran_users_task_ |= !Mailbox::is_essential(task);
    try {
      task();
    } catch (...) {
      report_thrown_by_task();
    }
  }
  void report_thrown_by_task() const noexcept;
  void run_after_turn_tasks() noexcept;
  [[nodiscard]] bool has_surplus() noexcept;
  void trim() noexcept;

  void begin() noexcept;
  void end_for_want_of_waker(std::error_code cause) noexcept;
  void request_shutdown(State wanted, Duration quiet, Duration timeout);
  void continue_shutdown(TimePoint now) noexcept;
  [[nodiscard]] TimePoint shutdown_deadline() const;
  [[nodiscard]] bool has_channels() const noexcept {
    return sockets_.size() + pending_channels_ + absent_channels_ > sockets_.watched();
  }
  bool run_hooks(bool last_call) noexcept;
  void finish(const Failure& cause) noexcept;

  // Set once, or seldom, and read by every thread.
  alignas(contention_bytes) std::atomic<State> state_{State::not_started};
  Group& group_;
  const std::size_t index_;
  const std::string name_;
  const std::shared_ptr<Log> log_;
  const std::shared_ptr<Clock> clock_;
  Simulator* const simulator_;
  const bool serves_sockets_;
  const RejectionHandler rejection_handler_;
  const std::optional<int> cpu_;
  const int rebuild_threshold_;
  std::atomic<int> io_ratio_;
  std::atomic<Duration> caller_spin_;
  std::atomic<std::thread::id> driver_;  // of a manual loop
  const Ref<Waker> waker_;

  Mailbox mailbox_;

  // The loop's own.
  alignas(contention_bytes) SelectStrategy strategy_;
  Ref<Group> running_in_;
  Timers timers_;
  Switchboard sockets_{*this};
  WakeSocket wake_socket_{*this};
  PagePool output_pool_;
  SpareRoom spare_room_;
  std::array<ByteView, max_send_pieces> send_pieces_;
  MemberTimer<Loop, &Loop::trim> trim_timer_{*this};
  Residents residents_;
  std::vector<Task> after_turn_;
  std::size_t pending_channels_ = 0;
  std::size_t absent_channels_ = 0;
  TimePoint io_started_ = never;
  TimePoint last_work_;
  TimePoint last_users_task_;
  bool ran_users_task_ = false;
  int premature_wake_ups_ = 0;
  TimePoint next_rebuild_{};
  State acted_on_ = State::started;
  bool is_abandoned_ = false;
  Failure fault_;  // what is ending it, if no call is

  // Written by the loop for others to read.
  LoadMeter load_;
  Pulse pulse_;
  Backlog backlog_;
  Counter<Duration> io_time_;
  Counter<Duration> task_time_;
  Counter<std::uint64_t> bytes_read_;
  Counter<std::uint64_t> bytes_written_;
  Counter<std::uint64_t> turns_;
  Counter<std::uint64_t> hand_overs_;
  Counter<std::size_t> timer_count_;
  alignas(contention_bytes) std::atomic<std::size_t> channel_count_{0};
  std::atomic<std::uint64_t> rejections_{0};

  mutable std::mutex shutdown_mutex_;
  Duration quiet_ = forever;
  TimePoint shutdown_by_ = never;
  std::mutex drive_mutex_;  // held through each turn of a manual loop
  ShutdownHooks hooks_;
  Promise<void> started_;
  Termination termination_{*this};
};

void check_io_ratio(int ratio);

}  // namespace loopyard::detail
