#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernlet/compile/source.h"
#include "kernlet/launch/compiled_kernel.h"

// From a source and kernels' names to compiled kernels.
namespace kernlet::detail {

using CompiledKernels = std::vector<std::shared_ptr<const CompiledKernel>>;

/// One compile for all the names, so the kernels share their variables. Throws CompileError.
CompiledKernels compile_kernels(const Source& source, const std::string& arch,
                                std::span<const std::string> names);

}  // namespace kernlet::detail
