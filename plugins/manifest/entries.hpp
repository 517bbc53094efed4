#pragma once

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <vector>

#include <loopyard/manifest.hpp>

#include "manifest/node.hpp"

namespace loopyard::host {

[[nodiscard]] inline bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char letter) { return letter < ' '; });
}

/// `node` is a member of `groups`.
[[nodiscard]] GroupEntry read_group(const Node& node);

/// `node` is an element of `servers`, and `folder` is where its relative paths start.
[[nodiscard]] ServerEntry read_server(const Node& node, const std::vector<GroupEntry>& groups,
                                      const std::filesystem::path& folder);

[[nodiscard]] AdminEntry read_admin(const Node& node, const std::filesystem::path& folder);

}  // namespace loopyard::host
