#pragma once

#include "cuda/driver.h"

namespace kernlet::detail {

/// cuTensorMapEncodeTiled, with the correction that drivers up to CUDA 13.1 need. Every tensor map
/// is encoded here, also those of CUTLASS's kernels.
CUresult encode_tensor_map(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                           void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                           const cuuint32_t* box, const cuuint32_t* steps,
                           CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                           CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill);

}  // namespace kernlet::detail
