#pragma once

#include <string_view>

#include "services.hpp"

namespace loopyard::cli {

/// `GET /plaintext` gives a greeting, `POST /echo` its body, and `/ws` a WebSocket echo.
[[nodiscard]] Service http_service(std::string_view options);

}  // namespace loopyard::cli
