#include "kernlet/cuda/tensor_map.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "cuda/gpu.h"
#include "cuda/tensor_map_encoding.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet {
namespace {

using detail::cat;

constexpr int kMostAxes = 5;

// The driver would only say "invalid value".
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) throw ArgumentValueError(cat("TensorMap: ", parts...));
}

CUtensorMapDataType data_type(const ArrayView& array) {
  switch (array.dtype()) {
    case DType::Float16:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DType::BFloat16:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DType::Float32:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case DType::Float64:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case DType::Int32:
      return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case DType::Int64:
      return CU_TENSOR_MAP_DATA_TYPE_INT64;
    default:
      break;
  }
  if (array.item_size() == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (array.item_size() == 2) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  if (array.item_size() == 4) return CU_TENSOR_MAP_DATA_TYPE_UINT32;
  if (array.item_size() == 8) return CU_TENSOR_MAP_DATA_TYPE_UINT64;
  throw ArgumentTypeError(cat("TensorMap: items have 1, 2, 4 or 8 bytes, and these have ",
                              array.item_size(), ". View the array as a smaller dtype."));
}

/// The position of `value` among the choices, which is how the driver's enums count.
int choice(const char* what, std::int64_t value, std::initializer_list<std::int64_t> choices) {
  const auto* found = std::ranges::find(choices, value);
  require(found != choices.end(), what, " is ", value, ". Choose from ",
          detail::join(choices, ", "), '.');
  return static_cast<int>(found - choices.begin());
}

void check_array(const ArrayView& array) {
  require(array.rank() >= 1 && array.rank() <= kMostAxes, "the array has ", array.rank(),
          " axes. Reshape it to 1 to ", kMostAxes, '.');
  require(array.count() > 0, "the array is empty. Skip the launch instead.");
  require(!array.device().is_host(), "the array is on the host. TMA needs a GPU's.");
  require(reinterpret_cast<std::uintptr_t>(array.data()) % 16 == 0,
          "the array is not aligned to 16 bytes. Copy it to a new array.");
  require(array.shape().back() == 1 || array.byte_strides().back() == array.item_size(),
          "the last axis is not contiguous. Transpose the array, or copy it.");
  require(std::ranges::max(array.shape()) <= (1LL << 32), "an axis is longer than 2^32. Split it.");
}

}  // namespace

TensorMap::TensorMap(const ArrayView& array, Extents box, const TensorMapOptions& options)
    : array_(array) {
  check_array(array);
  const auto rank = static_cast<std::size_t>(array.rank());
  const std::vector<std::int64_t>& steps = options.element_strides;
  require(box.size() == rank && (steps.empty() || steps.size() == rank), "the array has shape ",
          array.shape_text(), ". Give the box, and any element_strides, one size for each axis.");

  cuuint64_t sizes[kMostAxes];
  cuuint64_t strides[kMostAxes];
  cuuint32_t box_sizes[kMostAxes];
  cuuint32_t element_strides[kMostAxes];
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t theirs = rank - 1 - axis;
    const std::int64_t stride = array.shape()[axis] == 1 ? 16 : array.byte_strides()[axis];
    const std::int64_t step = steps.empty() ? 1 : steps[axis];
    require(theirs == 0 || (stride >= 0 && stride % 16 == 0 && stride < (1LL << 40)), "axis ", axis,
            " has a stride of ", stride, " bytes. Pad it to a positive multiple of 16.");
    require(box[axis] >= 1 && box[axis] <= 256, "the box has a size of ", box[axis],
            ". Give 1 to 256.");
    require(step >= 1 && step <= 8, "an element stride is ", step, ". Give 1 to 8.");
    require(theirs > 0 || step == 1, "TMA ignores the last axis's element stride. Give 1.");
    sizes[theirs] = array.shape()[axis];
    strides[theirs] = stride;
    box_sizes[theirs] = static_cast<cuuint32_t>(box[axis]);
    element_strides[theirs] = static_cast<cuuint32_t>(step);
  }
  const int swizzle = choice("swizzle", options.swizzle, {0, 32, 64, 128});
  const int promotion = choice("l2_promotion", options.l2_promotion, {0, 64, 128, 256});
  const std::int64_t row = box.back() * array.item_size();
  require(row % 16 == 0, "a row of the box has ", row, " bytes. Make it a multiple of 16.");
  require(swizzle == 0 || row <= options.swizzle, "a row of the box has ", row,
          " bytes. Make it at most the swizzle, ", options.swizzle, '.');
  require(!options.fill_nan || (is_real_float(array.dtype()) && array.item_size() > 1),
          name_of(array.dtype()), " cannot be filled with NaN. Drop fill_nan.");

  const Device device = array.device().is_any() ? current_gpu() : array.device();
  const detail::Gpu& gpu = detail::Gpu::get(device);
  require(gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9,
          "TMA needs capability 9.0, and ", device.to_string(), " is ", arch_of(device),
          ". Use ordinary loads there.");
  const detail::ContextScope scope(gpu);
  CUtensorMap map;
  detail::check(detail::encode_tensor_map(&map, data_type(array), array.rank(), array.data(), sizes,
                                          strides + 1, box_sizes, element_strides,
                                          CU_TENSOR_MAP_INTERLEAVE_NONE,
                                          static_cast<CUtensorMapSwizzle>(swizzle),
                                          static_cast<CUtensorMapL2promotion>(promotion),
                                          static_cast<CUtensorMapFloatOOBfill>(options.fill_nan)),
                "cuTensorMapEncodeTiled");
  static_assert(sizeof map == sizeof bytes_);
  std::memcpy(bytes_.data(), &map, sizeof map);
}

}  // namespace kernlet
