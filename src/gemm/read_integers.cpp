#include "gemm/read_integers.h"

#include <cstring>

#include "cuda/gpu.h"

namespace kernlet::detail {

std::vector<std::int64_t> read_integers(const ArrayView& array) {
  if (array.count() == 0) return {};
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const std::int64_t reach = (array.shape()[axis] - 1) * array.byte_strides()[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  const std::byte* start = static_cast<const std::byte*>(array.data()) + lowest;
  std::vector<std::byte> copy;
  if (!array.device().is_host()) {
    copy.resize(highest - lowest + array.item_size());
    Gpu::get(array.device()).copy_in_order(copy.data(), start, copy.size());
    start = copy.data();
  }
  const auto read = [&](auto value, std::int64_t index) -> std::int64_t {
    std::int64_t offset = -lowest;
    for (int axis = array.rank(); axis-- > 0; index /= array.shape()[axis])
      offset += index % array.shape()[axis] * array.byte_strides()[axis];
    std::memcpy(&value, start + offset, sizeof value);
    return value;
  };
  std::vector<std::int64_t> all(array.count());
  for (std::int64_t i = 0; i < array.count(); ++i)
    all[i] = array.item_size() == 8 ? read(std::int64_t{}, i) : read(std::int32_t{}, i);
  return all;
}

}  // namespace kernlet::detail
