#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "channel/channel_core.hpp"

namespace loopyard::detail {

/// Gives a new channel its socket: looks the peer up, and tries each of its addresses in turn within one time limit.
/// With no peer, it only binds. Its channel holds it until that is over. [the channel's loop]
class Opener final : public std::enable_shared_from_this<Opener>, private Resident, private Timer {
 public:
  /// Registers a new channel on one of `loops`, and opens it. `address` is the peer's, or else where to bind.
  /// [any thread]
  [[nodiscard]] static Future<Channel> start(EventExecutor& loops, const ConnectRecipe& recipe,
                                             std::string_view address, bool connects);

  Opener(ChannelCore& channel, ConnectRecipe recipe, Endpoint endpoint, bool connects, Promise<Channel> opened) noexcept
      : channel_(channel),
        recipe_(std::move(recipe)),
        endpoint_(std::move(endpoint)),
        connects_(connects),
        opened_(std::move(opened)) {}

  void on_connected(Errno error) noexcept;

  /// The last address's socket has been released.
  void try_next_address() noexcept;

  /// Another transport has adopted the socket.
  void resume() noexcept;
  void on_closed() noexcept;

 private:
  [[nodiscard]] bool is_over() const noexcept;

  void begin();
  void open(const Address& address);
  void give_up_address(const Failure& why) noexcept;
  void succeed() noexcept;
  void fail(const Failure& why) noexcept;
  void leave_loop() noexcept;

  void expire() noexcept override;
  void evict() noexcept override;

  ChannelCore& channel_;
  const ConnectRecipe recipe_;
  const Endpoint endpoint_;
  const bool connects_;
  const Promise<Channel> opened_;
  std::vector<Address> addresses_;
  std::size_t tried_ = 0;
  TimePoint give_up_at_ = never;
  bool abandoned_ = false;  // the current address, whose socket is being released
  Failure verdict_;
  Failure failure_;  // of the last address
};

}  // namespace loopyard::detail
