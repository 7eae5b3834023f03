#pragma once

#include <string>

#include "jit/builder.h"

namespace kernlet::detail {

/// Builds with the compiler that the request's target and options call for. "auto" is NVRTC, and
/// then nvcc if the source needs it. The cache keeps NVRTC's failure too, so that a later process
/// runs neither.
Built build_with_suitable_compiler(Builder& builder, const CompileRequest& request,
                                   const std::string& what);

}  // namespace kernlet::detail
