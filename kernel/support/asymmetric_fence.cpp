#include "support/asymmetric_fence.hpp"

#ifdef __linux__
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace loopyard::detail {

#ifdef __linux__

bool AsymmetricFence::enrol() noexcept {
  static const bool enrolled = ::syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
  return enrolled;
}

void AsymmetricFence::flush_other_threads() const noexcept {
  if (is_asymmetric_) ::syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

#else

bool AsymmetricFence::enrol() noexcept { return false; }
void AsymmetricFence::flush_other_threads() const noexcept {}

#endif

}  // namespace loopyard::detail
