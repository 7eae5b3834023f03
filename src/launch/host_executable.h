#pragma once

#include <memory>

#include "kernlet/launch/compiled_kernel.h"
#include "launch/executable.h"

namespace kernlet::detail {

/// Opens a kernel that was compiled for the CPU. It must outlive the result.
std::unique_ptr<Executable> load_on_host(const CompiledKernel& kernel);

}  // namespace kernlet::detail
