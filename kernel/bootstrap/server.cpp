#include <loopyard/bootstrap.hpp>

#include "bootstrap/listener.hpp"
#include "bootstrap/resolver.hpp"
#include "support/report.hpp"

namespace loopyard {
namespace detail {

/// A server's listeners: one, or one for each worker loop. They do not change once it is bound. [any thread]
class ServerState : public std::enable_shared_from_this<ServerState> {
 public:
  ServerState(Loop& home, std::size_t max_connections)
      : admission_(std::make_shared<Admission>(max_connections)), bound_(std::in_place, &home), closed_(&home) {
    closed_.set_uncancellable();
  }

  void add(Loop& loop, EventExecutor& workers, const std::shared_ptr<const ServerRecipe>& recipe) {
    listeners_.push_back(std::make_shared<ListeningSocket>(loop, workers, recipe, admission_));
    admission_->on_vacancy([weak = std::weak_ptr(listeners_.back())] {
      if (const auto listener = weak.lock()) listener->on_loop(std::mem_fn(&ListeningSocket::update_subscription));
    });
    loops_.emplace_back(&loop);
  }

  Future<Server> bind(const Endpoint& endpoint) {
    Future<Server> bound = bound_->future();
    resolve(*loops_.front(), endpoint, {})
        .add_listener([self = shared_from_this()](const Future<std::vector<Address>>& found) {
          found.is_success() ? self->bind_next(found.get().front()) : self->finish_binding(found.failure());
        });
    return bound;
  }

  template <class Action>
  void on_each(Action action) const {
    for (const auto& listener : listeners_) listener->on_loop(action);
  }

  [[nodiscard]] Address local_address() const noexcept { return listeners_.front()->local_address(); }
  [[nodiscard]] const Admission& admission() const noexcept { return *admission_; }
  [[nodiscard]] Future<void> close_future() const noexcept { return closed_.future(); }

 private:
  /// One after another, since the rest need the port that the first was given.
  void bind_next(const Address& address) {
    if (listening_ == listeners_.size()) return finish_binding({});
    Loop& loop = *loops_[listening_];
    const bool posted = loop.post([self = shared_from_this(), address] {
      try {
        self->listeners_[self->listening_]->listen(address);
      } catch (...) {
        return self->finish_binding(Failure::current());
      }
      ++self->listening_;
      self->bind_next(self->local_address());
    });
    if (!posted) finish_binding(loop.shut_down_error());
  }

  void finish_binding(const Failure& failure) {
    listeners_.resize(listening_);
    open_ = listening_ + 1;
    const auto count_closed = [self = shared_from_this()] {
      if (--self->open_ == 0) self->closed_.try_success();
    };
    for (const auto& listener : listeners_) listener->close_future().add_listener(count_closed);
    count_closed();

    const Promise<Server> bound = *std::exchange(bound_, std::nullopt);  // its value counts this
    if (!failure && bound.try_success(Server(shared_from_this()))) return;
    on_each(std::mem_fn(&ListeningSocket::close));
    closed_.future().add_listener([bound, failure] { bound.try_failure(failure); });
  }

  const std::shared_ptr<Admission> admission_;
  std::vector<std::shared_ptr<ListeningSocket>> listeners_;
  std::vector<Ref<Loop>> loops_;
  std::size_t listening_ = 0;
  std::atomic<std::size_t> open_{0};
  std::optional<Promise<Server>> bound_;
  const Promise<void> closed_;
};

}  // namespace detail

namespace {

using detail::ListeningSocket;
using detail::Loop;

std::vector<Loop*> loops_of(EventExecutor& executor) {
  auto* const group = dynamic_cast<EventLoopGroup*>(&executor);
  if (group == nullptr) return {&Loop::of(executor.next())};
  std::vector<Loop*> loops;
  for (EventLoop& loop : *group) loops.push_back(&Loop::of(loop));
  return loops;
}

void check_transports(const Loop& boss, const Loop& worker) {
  for (const Loop* loop : {&boss, &worker}) {
    if (!loop->serves_sockets()) {
      throw Error(fmt::format("group {} has no transport, so it cannot serve", loop->group().name()),
                  Errc::wrong_transport);
    }
  }
  if (boss.simulator() != worker.simulator()) {
    throw Error("the boss and the workers must both be on the system's network, or on one simulation",
                Errc::wrong_transport);
  }
}

}  // namespace

detail::ServerState& Server::state() const {
  if (!state_) throw Error("this Server is empty: it was default-constructed or moved from");
  return *state_;
}

Address Server::local_address() const { return state().local_address(); }
std::size_t Server::connections() const { return state().admission().taken(); }
std::size_t Server::max_connections() const { return state().admission().seats(); }
Future<void> Server::close_future() const { return state().close_future(); }
void Server::pause_accepting() const {
  state().on_each([](ListeningSocket& each) { each.set_paused(true); });
}
void Server::resume_accepting() const {
  state().on_each([](ListeningSocket& each) { each.set_paused(false); });
}
void Server::accept_one() const { state().on_each(std::mem_fn(&ListeningSocket::accept_one)); }

Future<void> Server::close() const {
  state().on_each(std::mem_fn(&ListeningSocket::close));
  return close_future();
}

Future<Server> ServerBootstrap::bind(std::string_view address) const try {
  const Endpoint endpoint = Endpoint::parse(address);
  const std::vector<Loop*> workers = loops_of(*workers_);
  const std::vector<Loop*> acceptors = recipe_.listener_per_loop ? workers : std::vector{&Loop::of(boss_->next())};
  check_transports(*acceptors.front(), *workers.front());

  auto recipe = std::make_shared<detail::ServerRecipe>(recipe_);
  if (recipe_.listener_per_loop) {
    if (endpoint.address && !endpoint.address->is_ip())
      throw Error("a Unix-domain server cannot have a listener on each loop");
    recipe->child.socket_options.emplace_back(SocketOption::reuse_port, 1);
  }
  const auto server = std::make_shared<detail::ServerState>(*acceptors.front(), recipe_.max_connections);
  for (Loop* loop : acceptors) server->add(*loop, recipe_.listener_per_loop ? *loop : *workers_, recipe);
  return server->bind(endpoint);
} catch (const Error&) {
  return failed_future<Server>(Failure::current());
}

}  // namespace loopyard
