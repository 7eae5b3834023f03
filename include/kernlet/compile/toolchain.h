#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kernlet {

/// An NVRTC and the CUDA headers of the same release.
struct Toolchain {
  std::string version;  ///< Major and minor, such as "13.0".
  std::filesystem::path nvrtc;
  std::filesystem::path builtins;  ///< The library that NVRTC opens by name when it compiles.
  std::vector<std::filesystem::path> include_dirs;
  std::string reason{};  ///< Why it is of this major version of CUDA, and not of the other.
};

/// Adds a place to look for the toolchain, ahead of the usual ones: a Python site-packages folder
/// with NVIDIA's wheels, a conda prefix, or a toolkit. It has no effect once one has been found.
void add_toolchain_root(const std::filesystem::path& root);

/// Finds the toolchain at first use. Throws SetupError.
const Toolchain& toolchain();

}  // namespace kernlet
