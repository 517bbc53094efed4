#pragma once

#include <string_view>

namespace loopyard::admin {

/// The text of page.html.
extern const std::string_view page;

/// Its Content-Security-Policy: it may use its own style and script, and fetch from where it came from. Nothing else.
extern const std::string_view page_policy;

}  // namespace loopyard::admin
