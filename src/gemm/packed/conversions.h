#pragma once

#include "gemm/packed/layout.h"
#include "launch/launch_context.h"

// The launches that fill a 4-bit matrix, and the one that expands it.
namespace kernlet::detail {

/// `to` has the matrix's own axes, and is filled with zeros past its end. With `shuffles`, a plain
/// matrix's columns go to the places where the Hopper kernel takes those of a plain B to be.
void unpack(const Matrix& from, const TensorArg& to, bool shuffles, const LaunchContext& context);

void quantize_packed(const TensorArg& from, const Matrix& to, const LaunchContext& context);

/// Any order of the columns must be in `to` already.
void repack_stored(const KernletStoredLayer& from, const Matrix& to, const LaunchContext& context);

/// Raises each matrix's NVFP4 factor, which is `step` bytes after the last one, to what `x` needs.
void find_factors(const TensorArg& x, void* factors, std::int64_t step,
                  const LaunchContext& context);

}  // namespace kernlet::detail
