#include "cuda/library.h"

#include <list>
#include <mutex>

#include "os/driver_library.h"

namespace kernlet::detail {
namespace {

/// Libraries with no owner. A graph's end cannot unload one, since its callback may not call CUDA.
struct RetiredLibraries {
  std::mutex mutex;  // Guards all.
  std::list<std::unique_ptr<const CudaLibrary>> all;
};

RetiredLibraries& retired_libraries() {
  static auto& retired = *new RetiredLibraries;
  return retired;
}

/// A driver runs the cubins of its own major version of CUDA and of earlier ones. From CUDA 13 on,
/// a cubin has a note with its compiler's release.
void require_driver_for(std::string_view image, std::string_view user) {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  if (version >= 13000 || !contains(image, "tools, release 13.")) return;
  throw SetupError(cat(
      user, " was compiled by CUDA 13, but the NVIDIA driver supports CUDA ", cuda_release(version),
      ". Install the driver's release 580 or later; or install CUDA 12's compiler and restart: "
      "pip install \"cuda-toolkit[nvrtc,cudart]==12.*\". A source with host code then needs the "
      "nvcc of a CUDA 12 toolkit, in CUDA_HOME."));
}

}  // namespace

std::shared_ptr<const CudaLibrary> CudaLibrary::load(const std::string& image,
                                                     std::string_view user) {
  require_driver_for(image, user);
  unload_unused();
  std::unique_ptr<CudaLibrary> library(new CudaLibrary);
  check(driver().cuLibraryLoadData(&library->handle_, image.c_str(), nullptr, nullptr, 0, nullptr,
                                   nullptr, 0),
        "cuLibraryLoadData", user);
  return {library.release(), retire};
}

void CudaLibrary::retire(const CudaLibrary* library) {
  {
    const std::scoped_lock lock(retired_libraries().mutex);
    retired_libraries().all.emplace_back(library);
  }
  unload_unused();
}

void CudaLibrary::unload_unused() {
  std::list<std::unique_ptr<const CudaLibrary>> unused;
  {
    auto& [mutex, all] = retired_libraries();
    const std::scoped_lock lock(mutex);
    for (auto next = all.begin(); next != all.end();) {
      const auto library = next++;
      if ((*library)->graphs_ == 0) unused.splice(unused.end(), all, library);
    }
  }
  // It fails only after a fork or once the driver has shut down, when nothing is loaded.
  for (const std::unique_ptr<const CudaLibrary>& library : unused) {
    const RelaxedCapture relaxed;
    driver().cuLibraryUnload(library->handle_);
  }
}

void CudaLibrary::retain_for_capture(Stream stream) const {
  const Driver& cuda = driver();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t capture = 0;
  CUgraph graph = nullptr;
  cuda.cuStreamGetCaptureInfo(stream, &status, &capture, &graph, nullptr, nullptr, nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || last_capture_.exchange(capture) == capture)
    return;
  // If either call fails the count never falls, and the library stays.
  ++graphs_;
  const CUhostFn release = [](void* count) { --*static_cast<std::atomic<int>*>(count); };
  CUuserObject object = nullptr;
  if (cuda.cuUserObjectCreate(&object, &graphs_, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) ==
      CUDA_SUCCESS)
    cuda.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

}  // namespace kernlet::detail
