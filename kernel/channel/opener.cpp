#include "channel/opener.hpp"

#include "bootstrap/resolver.hpp"
#include "bootstrap/socket_setup.hpp"
#include "channel/datagram_socket.hpp"
#include "channel/stream.hpp"
#include "support/report.hpp"

namespace loopyard::detail {

Future<Channel> Opener::start(EventExecutor& loops, const ConnectRecipe& recipe, std::string_view address,
                              bool connects) {
  Endpoint endpoint;
  try {
    endpoint = Endpoint::parse(address);
  } catch (const Error&) {
    return failed_future<Channel>(Failure::current());
  }
  auto profile = make_ref<Profile>(recipe.options, false, recipe.attributes);
  const Ref<ChannelCore> channel =
      recipe.role == SocketRole::stream
          ? Ref<ChannelCore>(make_ref<Stream>(no_descriptor, std::move(profile), Address()))
          : Ref<ChannelCore>(make_ref<DatagramSocket>(std::move(profile)));

  Loop& loop = Loop::of(loops.next({.peer = connects && endpoint.address ? &*endpoint.address : nullptr}));
  const Promise<Channel> opened(&loop);
  const auto opener = std::make_shared<Opener>(*channel, recipe, std::move(endpoint), connects, opened);
  channel->extras().opener = opener;

  const Promise<void> registered;
  registered.future().add_listener([channel, opener](const Future<void>& outcome) {
    if (!outcome.is_success()) return void(opener->opened_.try_failure(outcome.failure()));
    channel->post([channel, opener] { opener->begin(); });  // once handlers have heard that it is registered
  });
  channel->register_on(loop, &registered, {opener, &opener->recipe_.initializer});
  return opened.future();
}

bool Opener::is_over() const noexcept { return !channel_.is_live() || !channel_.is_connecting(); }

void Opener::begin() {
  if (is_over()) return;
  Loop& loop = channel_.loop();
  loop.residents().add(*this);
  if (recipe_.timeout > Duration::zero()) {
    give_up_at_ = after(loop.now(), recipe_.timeout);
    loop.timers().arm(*this, give_up_at_);
  }
  const Ref<ChannelCore> keep(&channel_);
  opened_.future().add_listener([keep](const Future<Channel>& outcome) {
    if (outcome.is_cancelled() && keep->is_here()) keep->terminate(errno_code(ECANCELED));
  });
  resolve(loop, endpoint_, recipe_.resolver)
      .add_listener([keep, self = shared_from_this()](const Future<std::vector<Address>>& found) {
        if (self->is_over()) return;
        if (!found.is_success()) return self->fail(found.failure());
        self->addresses_ = found.get();
        self->try_next_address();
      });
}

void Opener::try_next_address() noexcept {
  Loop& loop = channel_.loop();
  abandoned_ = false;
  while (tried_ < addresses_.size()) {
    close_stray_socket(channel_.descriptor());
    channel_.set_descriptor(no_descriptor);
    if (give_up_at_ != never) {  // an address that never answers leaves time for the rest
      const TimePoint now = loop.now();
      loop.timers().arm(*this,
                        after(now, (give_up_at_ - now) / static_cast<Duration::rep>(addresses_.size() - tried_)));
    }
    try {
      open(addresses_[tried_++]);
    } catch (...) {
      failure_ = Failure::current();
      continue;
    }
    return connects_ ? resume() : succeed();
  }
  fail(failure_);
}

void Opener::open(const Address& address) {
  Switchboard& sockets = channel_.loop().sockets();
  if (channel_.loop().is_shutting_down()) throw channel_.loop().shut_down_error();
  const std::optional<Address> local = connects_ ? recipe_.local : address;
  channel_.set_descriptor(
      open_socket(sockets.transport(), address.family, channel_.role(), recipe_.socket_options, local));
  if (const Errno error = sockets.attach(channel_))
    throw std::system_error(errno_code(error), "cannot serve a new socket");
}

void Opener::resume() noexcept { channel_.transport().connect(channel_.id(), addresses_[tried_ - 1]); }

void Opener::on_connected(Errno error) noexcept {
  if (abandoned_) return;
  if (error == 0) return succeed();
  give_up_address(std::system_error(errno_code(error), "cannot connect to " + addresses_[tried_ - 1].to_string()));
}

void Opener::expire() noexcept {
  if (is_over()) return;
  if (tried_ == 0) return fail(Timeout(fmt::format("looking up {} timed out", endpoint_.host)));
  give_up_address(Timeout(fmt::format("connecting to {} timed out", addresses_[tried_ - 1].to_string())));
}

void Opener::give_up_address(const Failure& why) noexcept {
  failure_ = why;
  abandoned_ = true;
  channel_.loop().sockets().detach(channel_);
}

void Opener::succeed() noexcept {
  if (!opened_.set_uncancellable()) return channel_.terminate(errno_code(ECANCELED));
  const std::shared_ptr<Opener> keep = std::move(channel_.extras().opener);
  leave_loop();
  channel_.learn_addresses();
  channel_.phase_.store(ChannelCore::Phase::active, std::memory_order_release);
  opened_.try_success(Channel(Ref<ChannelPort>(&channel_)));
  channel_.activate();
}

void Opener::fail(const Failure& why) noexcept {
  verdict_ = why;
  channel_.terminate(why.code() ? why.code() : Errc::host_not_found);
}

void Opener::evict() noexcept {
  const auto keep = shared_from_this();
  fail(channel_.loop().shut_down_error());
}

void Opener::leave_loop() noexcept {
  Residents::remove(*this);
  if (is_armed()) channel_.loop().timers().disarm(*this);
}

void Opener::on_closed() noexcept {
  leave_loop();
  const std::error_code reason = channel_.close_reason();
  opened_.try_failure(verdict_ ? verdict_ : Failure(reason ? reason : Errc::channel_closed));
}

}  // namespace loopyard::detail
