#include <loopyard/detail/ref.hpp>

namespace loopyard::detail {

// Out of line: it is rare, and compilers that see it warn of use after free wherever two counts are dropped.
void RefCounted::destroy() const noexcept { delete this; }

}  // namespace loopyard::detail
