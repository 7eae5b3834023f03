#pragma once

#include <string>
#include <string_view>

#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// Whether the source is right, and a name failed only because it is a template or is overloaded.
bool only_name_is_ambiguous(std::string_view log);

/// Throws a CompileError whose message has the user's own faults, without the errors that they
/// cause in the code that kernlet adds. Its log has everything.
[[noreturn]] void throw_compile_error(const Source& source, std::string_view name,
                                      std::string_view arch, const std::string& log);

}  // namespace kernlet::detail
