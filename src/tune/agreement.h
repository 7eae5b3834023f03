#pragma once

#include <string>
#include <vector>

#include "jit/arguments/array_groups.h"

namespace kernlet::detail {

/// Where two runs' results differ beyond rounding, as "argument 2 has 1 and 3 at item 7"; else
/// empty. Each has the bytes of the written groups. The arrays of Pointers are not compared.
std::string first_difference(std::span<const ArrayGroup> groups, std::span<const std::string> first,
                             std::span<const std::string> second);

}  // namespace kernlet::detail
