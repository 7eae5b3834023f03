#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "kernlet/compile/toolchain.h"

namespace kernlet::detail {

/// Where to look, best first: `added`, then what the environment names, then the usual folders.
/// KERNLET_CUDA_HOME replaces them all.
std::vector<std::filesystem::path> toolchain_roots(std::vector<std::filesystem::path> added);

/// The first NVRTC under `roots` for which one of them has complete headers of the same release.
Toolchain find_toolchain(std::span<const std::filesystem::path> roots);

}  // namespace kernlet::detail
