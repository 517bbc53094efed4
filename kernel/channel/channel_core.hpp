#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include <loopyard/detail/channel_port.hpp>

#include "channel/extras.hpp"
#include "channel/profile.hpp"
#include "loop/loop.hpp"

namespace loopyard::detail {

/// What streams and datagram sockets have in common: belonging to a loop, ordered operations, flow control, closing.
///
/// Calls from handlers only change state. Whatever that leads to (events, completed futures, closing the socket) comes
/// from `advance` or a transport's event, so no handler is entered from inside its own call.
/// Joining a loop is in registration.cpp, and the end in termination.cpp. Operations from other threads are in
/// operations.cpp, and the rest in channel_core.cpp.
/// [loop thread, unless it says otherwise]
class ChannelCore : public ChannelPort, public Socket {
 public:
  enum class Phase : std::uint8_t { opening, active, closing, closed };

  /// The reasons not to read, as bits of `pauses_`.
  enum class Pause : std::uint8_t {
    by_user = 1,
    backed_up = 2,
    partner_backed_up = 4,
    inactive = 8,
    travelling = 16,
    by_handler = 32
  };

  [[nodiscard]] static ChannelCore& of(ChannelPort& port) noexcept { return static_cast<ChannelCore&>(port); }
  [[nodiscard]] static ChannelCore& of(const Channel& channel) { return of(channel.port()); }

  // [any thread]

  [[nodiscard]] Phase phase() const noexcept { return phase_.load(std::memory_order_acquire); }

  /// The loop that it is on, is going to, or was on last. Null before its first registration.
  [[nodiscard]] Loop* last_loop() const noexcept;
  [[nodiscard]] bool is_owned() const noexcept { return owned_.load(std::memory_order_acquire); }
  [[nodiscard]] const ChannelOptions& options() const noexcept { return profile_->options; }
  [[nodiscard]] const Attributes& inherited_attributes() const noexcept { return profile_->attributes; }
  [[nodiscard]] Address local_address() const noexcept;
  [[nodiscard]] Address remote_address() const noexcept;
  [[nodiscard]] bool is_writable() const noexcept { return writable_.load() && takes_writes_.load(); }
  [[nodiscard]] std::size_t queued_bytes() noexcept;
  [[nodiscard]] std::size_t held_replies() const noexcept {
    return existing_extras() != nullptr ? existing_extras()->held_replies.load(std::memory_order_relaxed) : 0;
  }
  [[nodiscard]] bool is_movable() const noexcept { return movable_.load(std::memory_order_relaxed); }
  void set_movable(bool movable) noexcept { movable_.store(movable, std::memory_order_relaxed); }
  [[nodiscard]] Log& log() const noexcept { return last_loop() != nullptr ? last_loop()->log() : standard_log(); }

  [[nodiscard]] Extras& extras();
  [[nodiscard]] Extras* existing_extras() const noexcept { return extras_.load(std::memory_order_acquire); }
  [[nodiscard]] SpinLock& lock() noexcept { return lock_; }
  [[nodiscard]] Future<void> close_future();
  [[nodiscard]] std::error_code close_reason();

  /// Why a write is refused.
  [[nodiscard]] Failure refusal();

  /// Gives the channel to `loop`. `registered` may be null. The channel does not keep `initializer`, whose captures
  /// often hold channels themselves.
  void register_on(Loop& loop, const Promise<void>* registered,
                   std::shared_ptr<const PipelineInitializer> initializer = {});

  /// If it has no loop to act on a `close` or an `abort`, finds it one or closes it here.
  void close_if_unowned(Closing how = Closing::normal);

  // [loop thread]

  [[nodiscard]] Loop& loop() const noexcept { return *last_loop(); }
  [[nodiscard]] bool is_live() const noexcept { return is_here() && !terminating_; }
  [[nodiscard]] ChannelCore* partner() const noexcept {
    return existing_extras() != nullptr ? existing_extras()->partner.get() : nullptr;
  }

  /// What it gives to its first handler. It takes that, and bytes.
  [[nodiscard]] virtual const MessageType& wire_type() const noexcept = 0;
  virtual void write_bytes(ByteView data) noexcept = 0;
  virtual void write_datagram(const Datagram& /*datagram*/) noexcept {}

  /// An operation has reached the head of the pipeline.
  virtual void perform(Event operation, const void* payload) noexcept = 0;

  void pause_reading() noexcept;
  void resume_reading() noexcept;
  void allow_one_read() noexcept;
  void note_close_reason(std::error_code reason) noexcept;
  [[nodiscard]] std::size_t undelivered_bytes() noexcept;
  void couple(ChannelCore& other);
  void start_timer(Task task, Duration delay, const Promise<void>& done);

  // What handlers ask for, in holds.cpp.
  void set_hold(const HandlerNode& handler, bool Hold::* which, bool on);
  void set_hold(const HandlerNode& handler, std::size_t Hold::* which, std::size_t bytes);
  void hold_input(const HandlerNode& handler, std::size_t bytes);
  void drop_holds(const HandlerNode& handler) noexcept;
  void flush_later(HandlerNode& handler);
  [[nodiscard]] bool takes_input() const noexcept;

  /// What counts against the engine's limit. Nothing does once the channel is on its way out, or between loops.
  [[nodiscard]] std::size_t holding() const noexcept;
  [[nodiscard]] bool is_evicted() { return terminating_ && close_reason() == Errc::evicted; }
  void evict() noexcept { terminate(Errc::evicted, Closing::reset); }

  /// Closes the socket as soon as the transport lets go of it, whatever is unsent.
  void terminate(std::error_code reason, Closing how = Closing::normal) noexcept;

 protected:
  ChannelCore(SocketRole role, Descriptor descriptor, Ref<Profile> profile, const Address& peer) noexcept;
  ~ChannelCore() override;

  /// Brings the transport and the handlers up to date with the channel's state. It is attached, and has been active.
  virtual void advance() noexcept = 0;

  /// The transport has let go: nothing is in flight, and the loop's timers and pools must not be kept.
  virtual void forget_transport() noexcept = 0;

  /// Counts whatever `append` took without telling anyone.
  virtual void settle_output() noexcept {}

  /// Drops the output, and fails the promises that wait for it.
  virtual void discard_output(std::error_code why) noexcept = 0;

  /// Whether the transport should read, given that nothing else is in the way.
  [[nodiscard]] virtual bool wants_input() const noexcept { return is_reading(); }

  [[nodiscard]] Transport& transport() const noexcept { return loop().sockets().transport_of(*this); }
  void defer() noexcept { loop().sockets().defer(*this); }
  void fire(Event event, const void* payload = nullptr) noexcept { route_event(nullptr, event, payload); }
  void fire_error(std::error_code error) noexcept;

  /// Gives one read to the handlers.
  void deliver(Parcel message) noexcept;

  /// Returns whether reading has resumed since the last call.
  bool take_resumption() noexcept { return is_reading() && std::exchange(resumed_, false); }
  [[nodiscard]] bool is_resuming() const noexcept { return resumed_; }
  void update_subscription() noexcept;
  void note_unsubscribed() noexcept { subscribed_ = false; }
  [[nodiscard]] bool is_connecting() const noexcept {
    return existing_extras() != nullptr && existing_extras()->opener;
  }

  /// Takes note of how much output is queued. `refused` says that the socket has had its chance to take it.
  void count_output(std::size_t bytes, bool refused) noexcept;
  void report_writability() noexcept;

  /// Output that waits for a slow peer keeps a whole block, however little of it is left.
  void count_block(bool is_kept) noexcept {
    if (is_kept != keeps_block_) recount([&] { keeps_block_ = is_kept; });
  }

  /// Aborts the channel, and returns true, if too much is queued for it to take `more`, here or in the whole engine.
  bool breaks_cap(std::size_t queued, std::size_t more) noexcept;

  /// Makes a change to what the channel holds, and tells its loop.
  template <class Change>
  void recount(Change change) noexcept {
    const std::size_t before = holding();
    change();
    if (const std::size_t now = holding(); now != before) loop().backlog().change(before, now);
  }

  void note_lost_output() noexcept { resets_ = true; }
  void stop_taking_writes() noexcept;
  [[nodiscard]] bool takes_writes() const noexcept { return takes_writes_.load(std::memory_order_relaxed); }
  void begin_closing() noexcept;

  /// Calls those that asked for `flush_later`.
  void flush_handlers() noexcept;

 private:
  friend class ChannelPort;
  friend class Journey;
  friend class Opener;

  struct Arrival {
    const PipelineInitializer* initializer = nullptr;
    std::vector<Task> parked;
    Failure failure;
  };

  enum class ReadCredit : std::uint8_t { none, granted, being_spent };

  /// Whose limit a write on its way has broken, for the loop to act on.
  enum class Overflow : std::uint8_t { none, own, engine };
  [[nodiscard]] static Errc error_of(Overflow whose) noexcept {
    return whose == Overflow::own ? Errc::too_much_queued : Errc::evicted;
  }

  [[nodiscard]] bool is_worth_evicting(std::size_t holding) const noexcept {
    return holding > options().high_water_mark && is_live();
  }

  void set_pause(Pause reason, bool on) noexcept;
  void apply_back_pressure() noexcept;
  [[nodiscard]] Hold& hold_of(const HandlerNode& handler);
  void apply_holds() noexcept;
  void count_leftovers() noexcept;

  // operations.cpp
  void enqueue(std::uint64_t weight, bool is_write, Task& operation) noexcept;
  [[nodiscard]] bool admits_write(std::uint64_t on_their_way, std::uint64_t weight) noexcept;
  void count_on_its_way(std::size_t bytes, Task& write) noexcept;
  [[nodiscard]] bool note_overflow(Overflow whose) noexcept;
  void act_on_overflow() noexcept;
  [[nodiscard]] std::vector<Task> stop_parking() noexcept;

  // registration.cpp
  [[nodiscard]] std::error_code check_fit(const Loop& loop) const;
  [[nodiscard]] std::error_code claim(Loop& loop);
  void point_at(Loop& loop) noexcept;
  void arrive(const Promise<void>* registered, const PipelineInitializer* initializer) noexcept;
  [[nodiscard]] Arrival land() noexcept;
  void initialize(Arrival& arrival) noexcept;
  void settle_in(Arrival& arrival, const Promise<void>* registered) noexcept;
  [[nodiscard]] Errno attach_socket() noexcept;
  void learn_addresses() noexcept;
  void activate() noexcept;

  // termination.cpp
  void close_unowned(std::error_code reason) noexcept;
  [[nodiscard]] bool interrupts(std::error_code reason) const noexcept;
  [[nodiscard]] Closing way_to_drop() noexcept;
  void finish_closing() noexcept;
  void settle_futures() noexcept;
  void give_up_seat() noexcept;
  void tear_down() noexcept;

  void on_connected(Errno error) noexcept final;
  void on_handed_over() noexcept final;
  void on_detached(Errno error) noexcept final;
  void on_deferred() noexcept final;
  void drain() noexcept final;
  void cut_off() noexcept final;
  [[nodiscard]] ChannelCore* as_channel() noexcept final { return this; }

  // Every idle connection pays for each byte here.
  const Ref<Profile> profile_;
  std::atomic<Extras*> extras_{nullptr};
  std::atomic<std::size_t> queued_{0};
  const PackedAddress peer_;
  SpinLock lock_;
  std::atomic<Phase> phase_{Phase::opening};
  std::atomic<bool> owned_{false};
  std::atomic<bool> has_addresses_{false};
  std::atomic<bool> takes_writes_{true};
  std::atomic<bool> writable_{true};
  std::atomic<Overflow> overflow_{Overflow::none};
  std::atomic<bool> movable_;
  bool resumed_ = false;
  ReadCredit read_credit_ : 2 = ReadCredit::none;
  bool subscribed_ : 1 = false;
  bool backed_up_ : 1 = false;
  bool reported_unwritable_ : 1 = false;
  bool initialized_ : 1 = false;
  bool told_registered_ : 1 = false;
  bool told_active_ : 1 = false;
  bool terminating_ : 1 = false;
  bool resets_ : 1 = false;
  bool keeps_block_ : 1 = false;
};

/// Closes a socket that no transport has adopted, with the current loop's transport if that is of the right kind.
void close_stray_socket(Descriptor socket, Closing how = Closing::normal) noexcept;

}  // namespace loopyard::detail
