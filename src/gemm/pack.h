#pragma once

#include "gemm/problem/tensors.h"
#include "launch/launch_context.h"

namespace kernlet::detail {

/// Copies a matrix through its gather and its scales, into any layout and floating-point dtype.
/// Past the matrix's end, `to` is filled with zeros. With `order`, column k is the matrix's column
/// `order[k]`.
void pack(const KernletMatrix& from, const TensorArg& to, const LaunchContext& context,
          const void* order = nullptr);

}  // namespace kernlet::detail
