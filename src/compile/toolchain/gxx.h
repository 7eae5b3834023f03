#pragma once

#include <vector>

#include "compile/compiler.h"
#include "os/files.h"

// The system's C++ compiler.
namespace kernlet::detail {

/// KERNLET_CXX, else g++ on PATH. Throws SetupError.
fs::path find_gxx();

Installation gxx_installation();

/// The absolute paths in a dependency file, as -MD writes it.
std::vector<fs::path> read_dependencies(const fs::path& file);

}  // namespace kernlet::detail
