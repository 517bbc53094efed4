#pragma once

namespace loopyard::detail {

/// Starts to take a cache line from whichever core has it, so that a later write does not wait.
inline void prefetch_for_writing(const void* address) noexcept {
#ifdef __x86_64__
  // The builtin gives a prefetch for reading, unless the whole build targets a newer processor.
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace loopyard::detail
