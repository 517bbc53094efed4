#pragma once

namespace loopyard::detail {

/// How soon a queued task will run. What it points at is fetched when it is far, and what that points at when near.
enum class WarmUp : bool { far, near };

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
