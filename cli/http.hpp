#pragma once

#include <string_view>

#include "services.hpp"

namespace loopyard::cli {

/// `GET /plaintext` gives a greeting, `POST /echo` its body, and `/ws` a WebSocket echo.
[[nodiscard]] Service http_service(std::string_view options);

/// A shell line that gets `path` from the HTTP server at `address`.
[[nodiscard]] std::string curl(const Address& address, std::string_view path);

}  // namespace loopyard::cli
