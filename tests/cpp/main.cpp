#include <gtest/gtest.h>

#include <cstdlib>

#include "os/files.h"

int main(int argc, char** argv) {
  setenv("KERNLET_DRIVER", STAND_IN_DRIVER, 1);
  const kernlet::detail::TemporaryFolder cache;
  setenv("KERNLET_CACHE_DIR", cache.path().c_str(), 1);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

// NVRTC keeps some memory until the process ends.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libnvrtc";
}
