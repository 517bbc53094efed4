#include <loopyard/watch.hpp>

#include "loop/loop_bound.hpp"
#include "support/report.hpp"

namespace loopyard {
namespace detail {

class WatchedDescriptor final : public Socket, public LoopBound<WatchedDescriptor> {
 public:
  WatchedDescriptor(Loop& loop, int descriptor, Readiness interest, std::function<void(Readiness)> callback, Site site)
      : Socket(SocketRole::watched, descriptor),
        LoopBound(loop),
        interest_(interest),
        callback_(std::move(callback)),
        site_(site) {
    stopped_.set_uncancellable();
  }

  void start(const Promise<Watch>& started) {
    Switchboard& sockets = loop_->sockets();
    if (loop_->is_shutdown()) {
      started.try_failure(Errc::loop_shut_down);
    } else if (!loop_->serves_sockets() || !sockets.provider()->capabilities().system_sockets) {
      started.try_failure(
          Error(fmt::format("{} has no transport that can watch a descriptor", loop_->name()), Errc::wrong_transport));
    } else if (const Errno error = sockets.attach(*this)) {
      started.try_failure(
          std::system_error(errno_code(error), fmt::format("cannot watch descriptor {}", descriptor())));
    } else {
      self_ = shared_from_this();
      on_handed_over();
      if (!started.try_success(Watch(self_))) cut_off();
    }
  }

  /// [any thread]
  void set_interest(Readiness interest) {
    on_loop([interest](WatchedDescriptor& self) {
      self.interest_ = interest;
      if (self.is_attached()) self.on_handed_over();
    });
  }

  /// [any thread]
  Future<void> stop() {
    on_loop([](WatchedDescriptor& self) { self.cut_off(); });
    return stopped_.future();
  }

 private:
  void on_ready(Readiness ready) noexcept override {
    ready = {ready.readable && interest_.readable, ready.writable && interest_.writable};
    if (!is_attached() || ready == Readiness{}) return;
    const Running running(site_);
    run_guarded(loop_->log(), "a watch's callback", [&] { callback_(ready); });
  }

  void on_handed_over() noexcept override { loop_->sockets().transport_of(*this).set_interest(id(), interest_); }

  void on_detached(Errno error) noexcept override {
    const auto keep = std::move(self_);
    callback_ = nullptr;
    if (error != 0) {
      report(loop_->log(), LogLevel::error, "{} stopped watching descriptor {}: {}", loop_->name(), descriptor(),
             errno_code(error).message());
    }
    stopped_.try_success();
  }

  // Handlers that are finishing their requests may still need whatever is watched.
  void drain() noexcept override {}

  void cut_off() noexcept override {
    if (!is_detached()) loop_->sockets().detach(*this);
  }

  Readiness interest_;
  std::function<void(Readiness)> callback_;
  const Site site_;
  const Promise<void> stopped_{loop_.get()};
  std::shared_ptr<WatchedDescriptor> self_;  // while attached
};

Future<Watch> Loop::watch(int descriptor, Readiness interest, std::function<void(Readiness)> on_ready, Site site) {
  require_callable(on_ready, "watch");
  if (descriptor < 0) throw_bad_argument("the descriptor to watch is {}, but must not be negative", descriptor);
  const Promise<Watch> started(this);
  auto watched = std::make_shared<WatchedDescriptor>(*this, descriptor, interest, std::move(on_ready), site);
  if (!post([watched = std::move(watched), started] { watched->start(started); })) throw_shut_down();
  return started.future();
}

}  // namespace detail

void Watch::set_interest(Readiness interest) const { watched_->set_interest(interest); }
Future<void> Watch::stop() const { return watched_->stop(); }

}  // namespace loopyard
