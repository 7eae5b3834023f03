#pragma once

#include <string>
#include <string_view>

namespace kernlet::detail {

/// One kernel of a cubin, by NVIDIA's nvdisasm. Throws SetupError if that is missing.
std::string disassemble(std::string_view cubin, const std::string& symbol);

}  // namespace kernlet::detail
