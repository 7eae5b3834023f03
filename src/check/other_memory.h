#pragma once

#include <string>

#include "kernlet/launch/argument.h"

// Memory that a kernel reaches, and that is in none of its arrays.
namespace kernlet::detail {

/// Unless some argument may, an access to such memory is a fault.
bool may_hold_address(const Argument& argument);

void warn_of_other_memory(const std::string& kernel);

}  // namespace kernlet::detail
