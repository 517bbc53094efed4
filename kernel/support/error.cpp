#include <loopyard/error.hpp>

namespace loopyard {
namespace {

class EngineCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "loopyard"; }

  [[nodiscard]] std::string message(int error) const override {
    switch (static_cast<Errc>(error)) {
      case Errc::channel_closed:
        return "the channel is closed";
      case Errc::output_shut_down:
        return "the channel's output is shut down";
      case Errc::not_registered:
        return "the channel is not registered with a loop";
      case Errc::already_registered:
        return "the channel is already registered with a loop";
      case Errc::wrong_transport:
        return "the loop's transport cannot serve this socket";
      case Errc::too_much_queued:
        return "more than max_queued_bytes were waiting to be sent; write only while is_writable(), or raise the limit";
      case Errc::write_stalled:
        return "the peer took no bytes for stall_timeout";
      case Errc::loop_shut_down:
        return "the loop has shut down";
      case Errc::host_not_found:
        return "the host name has no address";
      case Errc::end_of_input:
        return "the peer has finished sending";
      case Errc::evicted:
        return "the engine's channels held more than its max_queued_bytes, and this one was among the largest";
    }
    return "unknown error";
  }
};

}  // namespace

std::error_code make_error_code(Errc error) noexcept {
  // Never destroyed: a static engine reports errors while the program exits.
  static const auto* const category = new EngineCategory;
  return {static_cast<int>(error), *category};
}

std::error_code Failure::code() const noexcept {
  if (known_code_) return known_code_;
  if (const auto* system = as<std::system_error>()) return system->code();
  if (const auto* error = as<Error>()) return error->code();
  return {};
}

std::string Failure::message() const {
  if (const auto* error = as<std::exception>()) return error->what();
  return exception_ ? "something that is no std::exception" : "";
}

}  // namespace loopyard
