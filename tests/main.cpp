#include <dlfcn.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

// The standard library counts references to an exception in code that ThreadSanitizer cannot see, so freeing one that
// another thread has caught looks like a race.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "race:exception_ptr::_M_release\n"
         "race:__cxa_end_catch\n"
         "race:__gxx_exception_cleanup\n"
         "race:__gxx_dependent_exception_cleanup\n"
         "race:std::runtime_error::~runtime_error\n"
         "race:std::logic_error::~logic_error\n";
}

#ifdef __SANITIZE_THREAD__
// The library's own reaches `free` by tail calls, and so leaves no frame for the suppression to match.
extern "C" [[gnu::visibility("default")]] void __cxa_end_catch() {
  static const auto real = reinterpret_cast<void (*)()>(::dlsym(RTLD_NEXT, "__cxa_end_catch"));
  real();
}
#endif

int main(int argc, char** argv) {
  // Tests start threads, so a death test must start afresh rather than in a forked copy of them.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
