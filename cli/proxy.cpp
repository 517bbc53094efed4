#include "proxy.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <loopyard/bootstrap.hpp>
#include <loopyard/handler.hpp>
#include <loopyard/idle.hpp>
#include <loopyard/plugin_options.hpp>

#include "idle_timeout.hpp"
#include "output.hpp"

namespace loopyard::cli {
namespace {

struct Upstream {
  std::string address;
  std::atomic<TimePoint> rests_until{};  // zero while it is thought to be up
};

/// Shared by every loop.
struct ProxyPlan {
  explicit ProxyPlan(const PluginOptions& options)
      : connect_timeout(milliseconds(options, "connect_timeout_ms", 3000)),
        retry_after(milliseconds(options, "retry_after_ms", 5000)),
        idle_timeout(read_idle_timeout(options)) {
    const nlohmann::json list = options.json().value("upstreams", nlohmann::json());
    if (!list.is_array() || list.empty() || !std::all_of(list.begin(), list.end(), is_text)) {
      throw std::invalid_argument(R"(its option "upstreams" must be a list of addresses, like ["127.0.0.1:8000"])");
    }
    for (const nlohmann::json& address : list) {
      try {
        static_cast<void>(Endpoint::parse(upstreams.emplace_back().address = address.get<std::string>()));
      } catch (const Error& error) {
        throw std::invalid_argument(fmt::format("in its option \"upstreams\", {}", error.what()));
      }
    }
  }

  static bool is_text(const nlohmann::json& value) { return value.is_string(); }
  static Duration milliseconds(const PluginOptions& options, std::string_view key, int fallback) {
    return std::chrono::milliseconds(options.integer(key, fallback, 0));
  }

  /// Round robin over those that are up. One that failed lately is tried only after all of them.
  std::vector<Upstream*> candidates(TimePoint now) {
    std::vector<Upstream*> order;
    order.reserve(upstreams.size());
    for (Upstream& upstream : upstreams) order.push_back(&upstream);
    const auto resting = std::partition(
        order.begin(), order.end(), [now](const Upstream* upstream) { return upstream->rests_until.load() <= now; });
    if (const auto up = static_cast<std::size_t>(resting - order.begin())) {
      std::rotate(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(turn++ % up), resting);
    }
    return order;
  }

  Duration connect_timeout;
  Duration retry_after;
  Duration idle_timeout;
  std::deque<Upstream> upstreams;
  std::atomic<std::size_t> turn{0};
};

/// One end of a proxied connection. Whatever happens to its channel is done to the other's.
class Relay : public Handler<ByteView> {
 public:
  void on_added(Context& context) override {
    own_ = &context;
    context.allow_half_closure();
  }

  void on_read(Context& context, ByteView data) override {
    if (other_) return (*other_)->write(data);
    early_.append(data.text());
    context.hold_reading(true);
  }

  void on_input_shutdown(Context& context) override {
    if (has_failed(context)) return context.close();  // a reset must not look like an orderly end
    has_ended_ = true;
    if (!other_) return;
    (*other_)->shutdown_output();
    if (!other_relay_->has_ended_) return;
    context.close();
    (*other_)->close();
  }

  /// What goes wrong here is a peer's doing, so it is not logged. A channel with a reason closes by itself.
  void on_error(Context& context, const Failure& /*failure*/) override {
    has_failed_ = true;
    if (!context.channel().close_reason()) context.close();
  }

  /// Only the client's channel has a detector, and it falls silent while a slow upstream takes what it has sent.
  void on_user_event(Context& context, const std::any& event) override {
    const auto* const idle = std::any_cast<Idle>(&event);
    if (idle != nullptr && !upload_.goes_on(*idle, other_ ? (*other_)->undelivered_bytes() : 0)) context.close();
  }

  /// Only the two ends know when they have finished, so it relays until then, or until the deadline resets both.
  void on_draining(Context& context) override {
    if (!other_) context.abort();
  }

  void on_removed(Context& context) override {
    const auto other = std::exchange(other_, std::nullopt);
    if (!other) return;
    (*other)->flush();
    has_failed(context) ? (*other)->abort() : (*other)->close();
  }

 protected:
  /// Called on the channel that comes second. Does nothing, and returns false, if the other's has closed.
  bool join(Relay& other) {
    if (!other.own_->channel().is_active()) return false;
    other_ = other.own_->retain();
    other_relay_ = &other;
    other.other_ = own_->retain();
    other.other_relay_ = this;
    own_->channel().couple(other.own_->channel());
    own_->write(std::exchange(other.early_, {}));
    if (other.has_ended_) own_->shutdown_output();
    other.own_->hold_reading(false);
    return true;
  }

 private:
  [[nodiscard]] bool has_failed(const Context& context) const {
    return has_failed_ || context.channel().close_reason();
  }

  Context* own_ = nullptr;
  std::optional<Retained<Context>> other_;
  Relay* other_relay_ = nullptr;  // which `other_` keeps alive
  std::string early_;             // the one read that can come before there is another channel
  OutputProgress upload_;
  bool has_ended_ = false;
  bool has_failed_ = false;
};

class UpstreamRelay final : public Relay {
 public:
  UpstreamRelay(Relay& client, Retained<Context> keep) : client_(client), keep_(std::move(keep)) {}

  void on_active(Context& context) override {
    if (!join(client_)) context.abort();
  }

 private:
  Relay& client_;
  Retained<Context> keep_;
};

class ClientRelay final : public Relay {
 public:
  explicit ClientRelay(std::shared_ptr<ProxyPlan> plan) : plan_(std::move(plan)) {}

  void on_active(Context& context) override { connect(context, plan_->candidates(context.loop().now()), 0); }

  void on_removed(Context& context) override {
    if (connecting_.is_valid()) std::exchange(connecting_, {}).cancel();
    Relay::on_removed(context);
  }

 private:
  void connect(Context& context, std::vector<Upstream*> order, std::size_t index) {
    if (index == order.size()) return context.abort();
    const auto relay = [this, keep = context.retain()](Pipeline& p) { p.emplace_back<UpstreamRelay>(*this, keep); };
    const Future<Channel> attempt = Bootstrap(context.loop())
                                        .options(context.channel().options())
                                        .connect_timeout(plan_->connect_timeout)
                                        .pipeline(relay)
                                        .connect(order[index]->address);
    connecting_ = attempt;
    attempt.add_listener([this, keep = context.retain(), order = std::move(order), index](const Future<Channel>& done) {
      connecting_ = {};
      if (!keep->channel().is_active() || keep->loop().is_shutting_down()) return;
      note(*order[index], done.failure(), keep->loop().now());
      if (!done.is_success()) connect(*keep, order, index + 1);
    });
  }

  /// Says so when an upstream goes down or comes back, and not at each connection.
  void note(Upstream& upstream, const Failure& failure, TimePoint now) const {
    const TimePoint rests_until = failure ? after(now, std::max(plan_->retry_after, Duration(1))) : TimePoint();
    const bool was_down = upstream.rests_until.exchange(rests_until) != TimePoint();
    if (failure && !was_down) complain("warning: upstream {} is down: {}", upstream.address, failure.message());
    if (!failure && was_down) say("upstream {} is up again", upstream.address);
  }

  std::shared_ptr<ProxyPlan> plan_;
  Future<Channel> connecting_;
};

}  // namespace

PipelineInitializer proxy_pipeline(std::string_view options) {
  const PluginOptions known(options, {"upstreams", "connect_timeout_ms", "retry_after_ms", "idle_timeout_ms"});
  return [plan = std::make_shared<ProxyPlan>(known)](Pipeline& pipeline) {
    if (plan->idle_timeout != Duration::zero()) {
      pipeline.emplace_back<IdleDetector>(IdleTimes{.all = plan->idle_timeout});
    }
    pipeline.emplace_back<ClientRelay>(plan);
  };
}

}  // namespace loopyard::cli
