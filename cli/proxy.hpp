#pragma once

#include <string_view>

#include <loopyard/channel.hpp>

namespace loopyard::cli {

/// Relays each connection to one of the upstreams in `options`. Throws `std::invalid_argument` for wrong options.
[[nodiscard]] PipelineInitializer proxy_pipeline(std::string_view options);

}  // namespace loopyard::cli
