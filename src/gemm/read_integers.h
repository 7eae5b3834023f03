#pragma once

#include <vector>

#include "kernlet/base/array_view.h"

namespace kernlet::detail {

/// The items of an array of Int32 or Int64, in row-major order. It waits for the array's GPU.
std::vector<std::int64_t> read_integers(const ArrayView& array);

}  // namespace kernlet::detail
