#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernlet/base/dtype.h"

namespace kernlet {

/// A copy of a __device__ or __constant__ variable.
struct GlobalValue {
  std::vector<std::byte> bytes;
  /// Record for a struct; Uint8 where the binary does not say.
  DType dtype;
  std::uint32_t item_size;
  std::vector<std::int64_t> shape;
};

}  // namespace kernlet
