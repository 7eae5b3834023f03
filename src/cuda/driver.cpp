#include "cuda/driver.h"

#include "base/text.h"
#include "kernlet/base/error.h"
#include "os/driver_library.h"
#include "os/files.h"

namespace kernlet::detail {
namespace {

// The first with cuKernelGetParamInfo. It runs the cubins of every later CUDA 12.
constexpr int kOldestDriver = 12040;
constexpr std::string_view kInstall =
    "Install NVIDIA's driver, release 580 or later (on Ubuntu: sudo ubuntu-drivers install; in a "
    "container: docker run --gpus all).";

struct Loaded {
  Driver functions{};
  std::string problem;
};

std::string describe(const Driver& functions, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  functions.cuGetErrorName(result, &name);
  functions.cuGetErrorString(result, &meaning);
  if (!name || !meaning) return cat("error ", static_cast<int>(result));
  return cat(name, " (", meaning, ')');
}

/// Returns the problem, if any.
std::string open_driver(Driver& functions) {
  const SharedLibrary library = open_driver_library();
  if (!library) {
    return cat("No NVIDIA driver was found ",
               environment("KERNLET_DRIVER").empty() ? "on the library path" : "at KERNLET_DRIVER",
               " (", library.failure(), "). ", kInstall);
  }
  const int version = driver_cuda_version(library);
  if (version == 0) return cat("libcuda is only a stub. ", kInstall);
  if (version < kOldestDriver) {
    return cat("The NVIDIA driver supports CUDA ", cuda_release(version),
               ", and kernlet needs CUDA ", cuda_release(kOldestDriver), ". ", kInstall);
  }

#define KERNLET_QUOTE(name) #name
#define KERNLET_LOAD(name) library.require(functions.name, KERNLET_QUOTE(name));
  KERNLET_DRIVER_FUNCTIONS(KERNLET_LOAD)

  if (const CUresult result = functions.cuInit(0); result != CUDA_SUCCESS) {
    return cat("No GPU can be used: cuInit gave ", describe(functions, result),
               ". Check nvidia-smi and CUDA_VISIBLE_DEVICES. In a process forked after its parent "
               "used CUDA, use the 'spawn' start method.");
  }
  return {};
}

const Loaded& loaded() {
  // Never destroyed: arrays are still freed while the process exits.
  static const Loaded* const state = [] {
    Loaded result;
    result.problem = open_driver(result.functions);
    return new Loaded(std::move(result));
  }();
  return *state;
}

std::string_view advice(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NOT_INITIALIZED:
      return " CUDA does not survive a fork: use the 'spawn' start method, or fork before the "
             "first "
             "launch.";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return " Build the binary as a cubin for this GPU.";
    case CUDA_ERROR_OUT_OF_MEMORY:
      return " Free GPU memory, or ask for less.";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_ASSERT:
      return " An earlier kernel failed, and the process must restart to use this GPU again. Run "
             "under compute-sanitizer to find the line.";
    default:
      return "";
  }
}

}  // namespace

const std::string& driver_problem() { return loaded().problem; }

const Driver& driver() {
  const Loaded& state = loaded();
  if (!state.problem.empty()) [[unlikely]] {
    throw SetupError(state.problem);
  }
  return state.functions;
}

void throw_cuda_error(CUresult result, const char* call, std::string_view kernel) {
  throw CudaError(cat(kernel, kernel.empty() ? "" : ": ", call, " failed with ",
                      describe(driver(), result), '.', advice(result)),
                  result);
}

}  // namespace kernlet::detail
