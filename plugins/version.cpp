#include <loopyard/version.hpp>

namespace loopyard {

std::string_view version() noexcept { return LOOPYARD_VERSION; }

}  // namespace loopyard
