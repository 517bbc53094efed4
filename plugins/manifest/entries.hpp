#pragma once

#include <filesystem>
#include <vector>

#include <loopyard/manifest.hpp>

#include "manifest/node.hpp"

namespace loopyard::host {

/// `node` is a member of `groups`.
[[nodiscard]] GroupEntry read_group(const Node& node);

/// `node` is an element of `servers`, and `folder` is where its relative paths start.
[[nodiscard]] ServerEntry read_server(const Node& node, const std::vector<GroupEntry>& groups,
                                      const std::filesystem::path& folder);

}  // namespace loopyard::host
