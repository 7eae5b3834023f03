#include "os/driver_library.h"

#include "os/files.h"

namespace kernlet::detail {

SharedLibrary open_driver_library() {
  const std::string chosen = environment("KERNLET_DRIVER");
  return SharedLibrary(chosen.empty() ? "libcuda.so.1" : chosen);
}

int driver_cuda_version(const SharedLibrary& library) {
  if (!library) return 0;
  int (*get_version)(int*) = nullptr;
  library.require(get_version, "cuDriverGetVersion");
  int version = 0;
  return get_version(&version) == 0 ? version : 0;
}

std::string cuda_release(int version) { return cat(version / 1000, '.', version % 1000 / 10); }

}  // namespace kernlet::detail
