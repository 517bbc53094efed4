#include "bootstrap/listener.hpp"

#include "bootstrap/socket_setup.hpp"
#include "channel/stream.hpp"

namespace loopyard::detail {
namespace {

/// The usual cause is the limit on descriptors, and trying again at once would only spin.
constexpr Duration rest_after_error = std::chrono::seconds(1);

}  // namespace

ListeningSocket::ListeningSocket(Loop& loop, EventExecutor& workers, std::shared_ptr<const ServerRecipe> recipe,
                                 std::shared_ptr<Admission> admission)
    : Socket(SocketRole::listener, no_descriptor),
      LoopBound(loop),
      workers_(workers),
      workers_lifetime_(workers.lifetime()),
      recipe_(std::move(recipe)),
      admission_(std::move(admission)) {
  closed_.set_uncancellable();
}

void ListeningSocket::listen(const Address& address) {
  if (loop_->is_shutting_down()) loop_->throw_shut_down();
  Transport& transport = loop_->sockets().transport();
  set_descriptor(open_socket(transport, address.family, role(), recipe_->child.socket_options, address));
  Errno error = transport.listen(descriptor(), recipe_->backlog);
  if (error == 0) error = transport.local_address(descriptor(), local_);
  if (error == 0) error = loop_->sockets().attach(*this);
  if (error != 0) transport.close(descriptor(), Closing::unlink);
  require_success(error, "listen on " + address.to_string());
  self_ = shared_from_this();
  update_subscription();
}

void ListeningSocket::set_paused(bool paused) noexcept {
  paused_ = paused;
  credit_ = false;
  update_subscription();
}

void ListeningSocket::accept_one() noexcept {
  credit_ = paused_;
  update_subscription();
}

void ListeningSocket::update_subscription() noexcept {
  if (!is_attached()) return;
  const bool has_room = admits();
  if (has_room && !held_.empty()) loop_->sockets().defer(*this);
  const bool wanted = has_room && held_.empty() && !rest_.is_armed();
  if (std::exchange(subscribed_, wanted) != wanted) loop_->sockets().transport_of(*this).set_reading(id(), wanted);
}

/// Takes a seat for the next channel. Another listener of the same server may be quicker.
bool ListeningSocket::admit() noexcept {
  if (!admits() || !admission_->try_take()) return false;
  credit_ = false;
  if (admission_->is_full() && fullness_warnings_.allows(loop_->now())) {
    report(loop_->log(), LogLevel::warning,
           "the server on {} has reached its max_connections of {}, and newcomers wait", local_.to_string(),
           admission_->seats());
  }
  return true;
}

void ListeningSocket::on_accepted(Descriptor socket, const Address& peer) noexcept {
  if (held_.empty() && admit()) {
    start_channel(socket, peer);
  } else {
    held_.emplace_back(socket, peer);
  }
  update_subscription();
}

void ListeningSocket::on_deferred() noexcept {
  for (; !held_.empty() && admit(); held_.pop_front()) start_channel(held_.front().first, held_.front().second);
  update_subscription();
}

void ListeningSocket::start_channel(Descriptor socket, const Address& peer) noexcept {
  Loop& worker = Loop::of(workers_.next({.peer = &peer}));
  make_ref<Stream>(socket, profile_for(socket, peer), peer)
      ->register_on(worker, nullptr, {recipe_, &recipe_->child.initializer});
}

Ref<Profile> ListeningSocket::profile_for(Descriptor socket, const Address& peer) {
  Address local = local_;
  if (local_.is_wildcard()) static_cast<void>(loop_->sockets().transport().local_address(socket, local));
  const bool is_usual = PackedAddress::can_hold(peer);
  if (is_usual && last_profile_ && last_profile_->local == local) return last_profile_;

  const ChannelRecipe& child = recipe_->child;
  auto profile = make_ref<Profile>(child.options, child.options.pause_when_backed_up.value_or(true), child.attributes);
  profile->admission = admission_;
  profile->local = local;
  if (is_usual) return last_profile_ = profile;
  profile->remote = peer;
  return profile;
}

void ListeningSocket::on_read_error(Errno error) noexcept {
  if (rest_.is_armed()) return;
  loop_->timers().arm(rest_, after(loop_->now(), rest_after_error));
  update_subscription();
  run_guarded(loop_->log(), "a server's on_error", [&] {
    try {
      require_success(error, "accept on " + local_.to_string());
    } catch (const Error& failure) {
      if (recipe_->on_error) return recipe_->on_error(Failure::current());
      report(loop_->log(), LogLevel::warning, "{}", failure.what());
    }
  });
}

void ListeningSocket::on_handed_over() noexcept {
  subscribed_ = false;
  update_subscription();
}

void ListeningSocket::close() noexcept {
  if (!is_detached()) loop_->sockets().detach(*this);
}

void ListeningSocket::on_detached(Errno error) noexcept {
  const auto keep = std::move(self_);
  if (error != 0) {
    report(loop_->log(), LogLevel::error, "the server on {} stops, as no transport will serve it: {}",
           local_.to_string(), errno_code(error).message());
  }
  Transport& transport = loop_->sockets().transport();
  for (const auto& [socket, peer] : std::exchange(held_, {})) transport.close(socket, Closing::reset);
  transport.close(descriptor(), Closing::unlink);
  loop_->timers().disarm(rest_);
  last_profile_ = {};
  recipe_.reset();
  closed_.try_success();
}

}  // namespace loopyard::detail
