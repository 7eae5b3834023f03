#include "compile/toolchain/libraries.h"

#include <algorithm>

#include "base/text.h"
#include "compile/toolchain/discovery.h"

namespace kernlet::detail {
namespace {

struct NvidiaLibrary {
  /// How its headers' names start.
  std::string_view prefix;
  /// An extra of the cuda-toolkit package, which keeps it in the compiler's release.
  std::string_view extra{};
  /// Or a package, in which # stands for CUDA's major version.
  std::string_view package{};
};

constexpr NvidiaLibrary kLibraries[] = {
    {"curand", "curand"},
    {"cublas", "cublas"},
    {"cufft", "cufft"},
    {"cusparse", "cusparse"},
    {"cusolver", "cusolver"},
    {"cufile", "cufile"},
    {"cupti", "cupti"},
    {"npp", "npp"},
    {"nvjpeg", "nvjpeg"},
    {"nvml.h", "nvml"},
    {"nvtx3/", "nvtx"},
    {"cuda_profiler_api.h", "profiler"},
    {"cudaProfiler.h", "profiler"},
    {"cudnn", {}, "nvidia-cudnn-cu#"},
    {"nccl.h", {}, "nvidia-nccl-cu#"},
    {"cutlass/", {}, "kernlet[cutlass]"},
    {"cute/", {}, "kernlet[cutlass]"},
    {"cub/"},
    {"thrust/"},
    {"cuda/"},
    {"cooperative_groups/"},
    {"nvToolsExt"},
    {"nvrtc.h"},
    {"nvfunctional"},
    {"cudaTypedefs.h"},
    {"cudaGL.h"},
    {"cuda_awbarrier"},
    {"cuda_device_runtime_api.h"},
    {"cuda_fp4.h"},
    {"cuda_fp6.h"},
    {"cuda_gl_interop.h"},
    {"cuda_occupancy.h"},
    {"cuda_pipeline"},
    {"device_atomic_functions.h"},
    {"device_functions.h"},
    {"driver_functions.h"},
    {"math_functions.h"},
};

const NvidiaLibrary* library_of(std::string_view header) {
  const auto* found = std::ranges::find_if(
      kLibraries, [&](const NvidiaLibrary& library) { return header.starts_with(library.prefix); });
  return found == std::end(kLibraries) ? nullptr : found;
}

}  // namespace

bool is_nvidia_header(std::string_view name) { return library_of(name) != nullptr; }

std::string install_command_for(std::string_view header) {
  const NvidiaLibrary* library = library_of(header);
  if (!library || (library->extra.empty() && library->package.empty())) return {};
  const Toolchain* tools = toolchain_if_any();
  const std::string version = tools ? tools->version : "13.0";
  return cat("pip install \"",
             library->extra.empty()
                 ? replace_all(std::string(library->package), "#", version.substr(0, 2))
                 : cat("cuda-toolkit[", library->extra, "]==", version, ".*"),
             '"');
}

}  // namespace kernlet::detail
