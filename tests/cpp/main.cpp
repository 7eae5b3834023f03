#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("KERNLET_DRIVER", STAND_IN_DRIVER, 1);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

// NVRTC keeps some memory until the process ends.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libnvrtc";
}
