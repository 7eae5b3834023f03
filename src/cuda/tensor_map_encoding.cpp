#include "cuda/tensor_map_encoding.h"

#include <cstdint>

namespace kernlet::detail {
namespace {

int bits_of(CUtensorMapDataType type) {
  switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B:
    case CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B:
      return 4;
    case CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B:
      return 6;
    case CU_TENSOR_MAP_DATA_TYPE_UINT8:
      return 8;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
      return 16;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64:
    case CU_TENSOR_MAP_DATA_TYPE_INT64:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
      return 64;
    default:
      return 32;
  }
}

bool driver_marks_every_tensor_large() {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  return version <= 13010;
}

}  // namespace

CUresult encode_tensor_map(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                           void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                           const cuuint32_t* box, const cuuint32_t* steps,
                           CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                           CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  const CUresult result = driver().cuTensorMapEncodeTiled(
      map, type, rank, address, sizes, strides, box, steps, interleave, swizzle, promotion, fill);
  // Bit 21 of the second word says that the tensor spans at least 128 KiB. If it does not, a copy
  // can fault on Blackwell. Hopper ignores the bit. CUTLASS and Triton clear it by the same rule.
  static const bool needs_correction = driver_marks_every_tensor_large();
  std::uint64_t bytes = (sizes[0] * bits_of(type) + 7) / 8;
  for (cuuint32_t axis = 1; axis < rank; ++axis) bytes += (sizes[axis] - 1) * strides[axis - 1];
  if (needs_correction && bytes < (128 << 10)) map->opaque[1] &= ~(cuuint64_t{1} << 21);
  return result;
}

}  // namespace kernlet::detail
