#include "kernlet/base/dlpack.h"

#include <array>
#include <bit>

#include "kernlet/base/error.h"

namespace kernlet::dlpack {
namespace {

// In the order of DType.
constexpr auto kTypes = std::to_array<DataType>({{6, 8, 1},
                                                 {0, 8, 1},
                                                 {0, 16, 1},
                                                 {0, 32, 1},
                                                 {0, 64, 1},
                                                 {1, 8, 1},
                                                 {1, 16, 1},
                                                 {1, 32, 1},
                                                 {1, 64, 1},
                                                 {2, 16, 1},
                                                 {4, 16, 1},
                                                 {2, 32, 1},
                                                 {2, 64, 1},
                                                 {10, 8, 1},
                                                 {12, 8, 1},
                                                 {5, 64, 1},
                                                 {5, 128, 1},
                                                 {14, 8, 1},
                                                 {17, 4, 2}});
static_assert(kTypes.size() == static_cast<std::size_t>(DType::Record));

// The one dtype that each code and width can be, so that the launch path need not search.
constexpr auto kByCodeAndWidth = [] {
  std::array<std::array<std::uint8_t, 9>, 32> table{};
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    table[kTypes[i].code][std::countr_zero(kTypes[i].bits)] = static_cast<std::uint8_t>(i);
  }
  return table;
}();

}  // namespace

Device to_device(Location location) {
  if (location.device_type == kCuda) return Device::gpu(location.device_id);
  if (location.device_type == kCudaManaged) return Device::any();
  if (location.device_type == kCpu || location.device_type == kCudaHost) return Device::host();
  throw ArgumentValueError(
      "The array is on neither a CUDA GPU nor the host. Move it to one of them.");
}

DType to_dtype(DataType type) {
  const std::uint8_t index = kByCodeAndWidth[type.code % 32][std::countr_zero(type.bits)];
  return kTypes[index] == type ? static_cast<DType>(index) : DType::Other;
}

std::optional<DataType> from_dtype(DType dtype) {
  if (dtype >= DType::Record) return std::nullopt;
  return kTypes[static_cast<std::size_t>(dtype)];
}

}  // namespace kernlet::dlpack
