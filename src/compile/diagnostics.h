#pragma once

#include <string>
#include <string_view>

#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// Throws a CompileError whose message has the user's own faults, without the errors that they
/// cause in the code that kernlet adds. Its log has everything.
[[noreturn]] void throw_compile_error(const Source& source, std::string_view name,
                                      std::string_view arch, const std::string& log);

}  // namespace kernlet::detail
