#include <loopyard/bootstrap.hpp>

#include "channel/opener.hpp"
#include "support/report.hpp"

namespace loopyard {

Future<Channel> detail::start_connect(EventExecutor& loops, const ConnectRecipe& recipe, std::string_view peer) {
  return Opener::start(loops, recipe, peer, true);
}

Future<Channel> DatagramBootstrap::bind(std::string_view address) const {
  return detail::Opener::start(*loops_, recipe_, address, false);
}

ServerBootstrap& ServerBootstrap::child_pipeline(PipelineInitializer initializer) {
  recipe_.child.initializer = std::move(initializer);
  return *this;
}

ServerBootstrap& ServerBootstrap::child_options(const ChannelOptions& options) {
  check(options);
  recipe_.child.options = options;
  return *this;
}

ServerBootstrap& ServerBootstrap::child_attribute(const std::string& name, std::any value) {
  recipe_.child.attributes[name] = std::move(value);
  return *this;
}

ServerBootstrap& ServerBootstrap::option(SocketOption option, int value) {
  recipe_.child.socket_options.emplace_back(option, value);
  return *this;
}

ServerBootstrap& ServerBootstrap::backlog(int connections) {
  if (connections < 0) detail::throw_bad_argument("the backlog is {}, but must not be negative", connections);
  recipe_.backlog = connections;
  return *this;
}

ServerBootstrap& ServerBootstrap::max_connections(std::size_t connections) {
  recipe_.max_connections = connections;
  return *this;
}

ServerBootstrap& ServerBootstrap::listener_per_loop(bool on) {
  recipe_.listener_per_loop = on;
  return *this;
}

ServerBootstrap& ServerBootstrap::on_error(std::function<void(const Failure&)> callback) {
  recipe_.on_error = std::move(callback);
  return *this;
}

}  // namespace loopyard
