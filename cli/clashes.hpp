#pragma once

#include <loopyard/manifest.hpp>

namespace loopyard::cli {

/// Throws `Error` if two of the manifest's listeners could not both be bound. It binds nothing.
void refuse_clashes(const Manifest& manifest);

}  // namespace loopyard::cli
