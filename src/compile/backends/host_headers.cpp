#include "compile/backends/host_headers.h"

#include <algorithm>

#include "base/text.h"
#include "compile/includes/embedded_headers.h"
#include "compile/includes/header_scan.h"
#include "compile/toolchain/libraries.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kHalves = "#include <kernlet/host/halves.h>\n";
constexpr std::string_view kGroups = "#include <kernlet/host/groups.h>\n";
constexpr std::string_view kCub = "#include <kernlet/host/cub.h>\n";

constexpr EmbeddedHeader kCudaHeaders[] = {
    {"cuda_fp16.h", kHalves},
    {"cuda_bf16.h", kHalves},
    {"cuda_fp8.h", kHalves},
    {"cooperative_groups.h", kGroups},
    {"cooperative_groups/reduce.h", kGroups},
    {"cooperative_groups/scan.h", kGroups},
    {"cub/cub.cuh", kCub},
    {"cub/block/block_load.cuh", kCub},
    {"cub/block/block_reduce.cuh", kCub},
    {"cub/block/block_scan.cuh", kCub},
    {"cub/block/block_store.cuh", kCub},
    {"cub/thread/thread_operators.cuh", kCub},
    {"cub/util_type.cuh", kCub},
    {"cub/warp/warp_reduce.cuh", kCub},
    {"cub/warp/warp_scan.cuh", kCub},
    {"mma.h", "#include <kernlet/host/wmma.h>\n"},
    {"math_constants.h", "#include <kernlet/host/constants.h>\n"},
    {"cuda.h", "#define CUDA_VERSION CUDART_VERSION\n"},
    {"cuda_runtime.h", ""},
    {"cuda_runtime_api.h", ""},
    {"device_launch_parameters.h", ""},
    {"vector_types.h", ""},
    {"vector_functions.h", ""},
};

constexpr std::string_view kStandardHeaders[] = {
    "algorithm", "array",    "bit",     "cassert",     "cfloat",     "climits", "cmath",
    "complex",   "concepts", "cstddef", "cstdint",     "functional", "limits",  "numbers",
    "optional",  "span",     "tuple",   "type_traits", "utility"};

// These build for the host as NVIDIA ships them, as does most of cuda/std/.
constexpr std::string_view kPlainForHost[] = {"cuComplex.h", "curand_kernel.h"};
constexpr std::string_view kCcclForHost[] = {
    "cuda/atomic",      "cuda/bit",      "cuda/cmath",       "cuda/functional",
    "cuda/type_traits", "cuda/utility",  "thrust/complex.h", "thrust/functional.h",
    "thrust/pair.h",    "thrust/swap.h", "thrust/tuple.h"};

constexpr std::string_view kEmpty =
    "namespace cub {} namespace thrust {} namespace cuda {} namespace cute {} namespace cutlass "
    "{}\n";
// The libraries' headers bring these types, and kernels use them.
constexpr std::string_view kMathLibrary = "#include <kernlet/host/library_types.h>\n";

/// NVIDIA's own headers get NVIDIA's own from each other.
std::string unless_from_nvidia(std::string_view name, std::string_view text) {
  return cat("#ifdef KERNLET_IN_NVIDIA_HEADER\n#include_next <", name, ">\n#else\n", text,
             "#endif\n");
}

std::string as_shipped(std::string_view name) {
  return unless_from_nvidia(
      name, cat("#include <kernlet/host/enter_nvidia_header.h>\n#include_next <", name,
                ">\n#include <kernlet/host/leave_nvidia_header.h>\n"));
}

bool is_of_libcudacxx(std::string_view name) {
  return name.starts_with("cuda/std/") && !name.ends_with("/barrier") &&
         !name.ends_with("/latch") && !name.ends_with("/semaphore");
}

}  // namespace

HeaderTexts host_headers() {
  HeaderTexts headers;
  for (const auto& [name, text] : embedded_headers()) {
    if (!name.starts_with("kernlet/nvrtc/")) headers.emplace(name, text);
  }
  for (const auto& [name, text] : kCudaHeaders) headers.emplace(name, text);
  for (const std::string_view name : kStandardHeaders) {
    headers.emplace(cat("cuda/std/", name),
                    cat("#include <", name, ">\nnamespace cuda::std { using namespace ::std; }\n"));
  }
  for (const std::string_view name : kPlainForHost) headers.emplace(name, as_shipped(name));
  return headers;
}

HeaderTexts host_headers_for(const CompileRequest& request, bool has_cuda) {
  const std::vector<fs::path>& folders = request.source.options().include_dirs;
  HeaderTexts headers = host_headers();
  bool uses_cccl = false;
  for (const std::string& name : scan_headers(request, headers, folders).names) {
    if (!is_nvidia_header(name) || headers.contains(name) || contains(name, "..") ||
        contains(name, "/__"))
      continue;
    const auto has_it = [&](const fs::path& folder) { return is_file(folder / name); };
    if (is_of_libcudacxx(name) || std::ranges::count(kCcclForHost, name) > 0) {
      headers[name] = as_shipped(name);
      uses_cccl = true;
    } else if (std::ranges::none_of(folders, has_it)) {
      const bool has_types = name.starts_with("cublas") || name.starts_with("cufft");
      headers[name] = unless_from_nvidia(name, has_types ? kMathLibrary : kEmpty);
    }
  }
  // The real cuda::std would hide the names that stand for it.
  for (auto& [name, text] : headers) {
    if (uses_cccl && has_cuda && is_of_libcudacxx(name)) text = as_shipped(name);
  }
  return headers;
}

}  // namespace kernlet::detail
