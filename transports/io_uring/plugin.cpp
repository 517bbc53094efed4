// Linux's io_uring: the system accepts, receives and sends, and one call a turn collects the outcomes.

#include <exception>
#include <thread>

#include <loopyard/plugin.hpp>
#include <loopyard/plugin_options.hpp>

#include "uring_transport.hpp"

namespace loopyard::uring {
namespace {

class UringProvider final : public TransportProvider {
 public:
  explicit UringProvider(const ProviderSetup& setup) {
    const PluginOptions options(setup.options, {"queue_size", "buffers"});
    options_.queue_size = options.integer("queue_size", options_.queue_size, 1, 8192);
    options_.buffers = options.integer("buffers", options_.buffers, 1, 32768);
  }

  /// On a thread of its own, because tearing a ring down interrupts a later system call of the thread that made it.
  static void probe() {
    std::exception_ptr failure;
    std::thread([&failure] {
      try {
        const ReceiveBuffers buffers(1);
        const Ring ring(1, buffers.registration());
      } catch (...) {
        failure = std::current_exception();
      }
    }).join();
    if (failure) std::rethrow_exception(failure);
  }

  [[nodiscard]] Capabilities capabilities() const noexcept override { return {.completions = true}; }

  [[nodiscard]] Transport* create(const TransportSetup& setup, Reason& reason) noexcept override {
    return make_or_explain<UringTransport>(reason, setup.events, options_);
  }

 private:
  Options options_;
};

}  // namespace
}  // namespace loopyard::uring

LOOPYARD_TRANSPORT_PLUGIN("io_uring", loopyard::uring::UringProvider)
