#pragma once

#include <string>
#include <string_view>

namespace kernlet::detail {

/// The name without surrounding blanks. Throws ArgumentValueError unless it looks like a C++ name.
std::string checked_kernel_name(std::string_view name);

}  // namespace kernlet::detail
