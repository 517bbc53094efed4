#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "channel/profile.hpp"
#include "loop/loop_bound.hpp"
#include "support/report.hpp"

namespace loopyard::detail {

/// One listening socket, on one loop. [loop thread]
class ListeningSocket final : public Socket, public LoopBound<ListeningSocket> {
 public:
  ListeningSocket(Loop& loop, EventExecutor& workers, std::shared_ptr<const ServerRecipe> recipe,
                  std::shared_ptr<Admission> admission);

  /// Throws `Error`, leaving nothing open.
  void listen(const Address& address);

  void set_paused(bool paused) noexcept;
  void accept_one() noexcept;
  void close() noexcept;
  void update_subscription() noexcept;

  // [any thread, once it listens]
  [[nodiscard]] const Address& local_address() const noexcept { return local_; }
  [[nodiscard]] Future<void> close_future() const noexcept { return closed_.future(); }

 private:
  void on_accepted(Descriptor socket, const Address& peer) noexcept override;
  void on_read_error(Errno error) noexcept override;
  void on_handed_over() noexcept override;
  void on_detached(Errno error) noexcept override;
  void on_deferred() noexcept override;
  void drain() noexcept override { close(); }
  void cut_off() noexcept override { close(); }

  [[nodiscard]] bool admits() const noexcept { return (!paused_ || credit_) && !admission_->is_full(); }
  [[nodiscard]] bool admit() noexcept;
  void end_rest() noexcept { update_subscription(); }
  void start_channel(Descriptor socket, const Address& peer) noexcept;
  [[nodiscard]] Ref<Profile> profile_for(Descriptor socket, const Address& peer);

  EventExecutor& workers_;
  const Ref<const RefCounted> workers_lifetime_;
  std::shared_ptr<const ServerRecipe> recipe_;
  const std::shared_ptr<Admission> admission_;
  Address local_;
  WarningPace fullness_warnings_;
  Ref<Profile> last_profile_;
  std::deque<std::pair<Descriptor, Address>> held_;  // accepted just as it was paused, or the server filled
  MemberTimer<ListeningSocket, &ListeningSocket::end_rest> rest_{*this};
  bool paused_ = false;
  bool credit_ = false;
  bool subscribed_ = false;
  const Promise<void> closed_{loop_.get()};
  std::shared_ptr<ListeningSocket> self_;  // while attached
};

}  // namespace loopyard::detail
