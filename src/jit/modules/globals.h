#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "jit/modules/module_code.h"
#include "kernlet/jit/global_value.h"

// Values to and from the bytes of a module's variables.
namespace kernlet::detail {

/// Checks `value` against the variable, which has `size` bytes.
std::vector<std::byte> encode_global(const std::string& name, const VariableInfo& variable,
                                     std::size_t size, const Argument& value);

GlobalValue decode_global(const VariableInfo& variable, std::vector<std::byte> bytes);

}  // namespace kernlet::detail
