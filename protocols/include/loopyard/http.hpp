#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <loopyard/http/server_codec.hpp>

namespace loopyard::http {

/// A server's whole pipeline, from one function. Loops call it concurrently. It either takes a request and returns the
/// response, or takes a `Handler::Context&` and a request, and sees that the response is written.
///
///     bootstrap.child_pipeline(http::serve([](const http::Request& request) { return request.reply().body("Hi"); }));
template <class Function>
  requires std::is_invocable_r_v<Response, const Function&, const Request&> ||
           std::invocable<const Function&, Handler::Context&, const Request&>
[[nodiscard]] PipelineInitializer serve(Function function, ServerOptions options = {}) {
  struct Caller final : Handler {
    explicit Caller(std::shared_ptr<const Function> shared) : answer(std::move(shared)) {}

    void on_request(Context& context, const Request& request) override {
      if constexpr (std::invocable<const Function&, Context&, const Request&>) {
        (*answer)(context, request);
      } else {
        context.write((*answer)(request));
      }
    }

    std::shared_ptr<const Function> answer;
  };
  return [shared = std::make_shared<const Function>(std::move(function)), options = std::move(options)](Pipeline& p) {
    p.emplace_back<ServerCodec>(options);
    p.emplace_back<Caller>(shared);
  };
}

}  // namespace loopyard::http
