#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "kernlet/base/error.h"
#include "kernlet/compile/toolchain.h"

namespace kernlet::detail {

/// Where to look, best first: `added`, then what the environment names, then the usual folders.
/// KERNLET_CUDA_HOME replaces them all.
std::vector<std::filesystem::path> toolchain_roots(std::vector<std::filesystem::path> added);

/// The first NVRTC under `roots` for which one of them has complete headers of the same release.
/// Where there is a choice of CUDA 12 or 13, the driver or KERNLET_CUDA_VERSION decides.
Toolchain find_toolchain(std::span<const std::filesystem::path> roots);

/// toolchain(), or null where that throws.
const Toolchain* toolchain_if_any();

/// `release` is such as "12" or "13.0".
std::string nvrtc_install_command(const std::string& release);

/// toolchain_roots() with those that the program has added.
std::vector<std::filesystem::path> current_roots();

struct Nvcc {
  std::string version;
  std::filesystem::path program;
  /// The two programs that it runs to make GPU code.
  std::filesystem::path cicc;
  std::filesystem::path ptxas;
  std::vector<std::filesystem::path> include_dirs;
};

/// The first nvcc under `roots` that has all its parts, of one release. Throws SetupError.
Nvcc find_nvcc(std::span<const std::filesystem::path> roots);

/// The folders of the libraries, such as cuDNN, whose wheels stand apart from the compiler's.
std::vector<std::filesystem::path> library_include_dirs(
    std::span<const std::filesystem::path> roots, const Nvcc& nvcc);

/// The compiler is there, but not the headers of a library that the source needs.
struct MissingHeadersError : SetupError {
  using SetupError::SetupError;
};

/// CUTLASS's include folder: under CUTLASS_PATH if that is set, else under `roots`. Throws
/// MissingHeadersError.
std::filesystem::path find_cutlass(std::span<const std::filesystem::path> roots);

}  // namespace kernlet::detail
