#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// Views of a log.
struct Diagnostic {
  /// Empty if it has no place, as a linker's error has none.
  std::string_view file;
  int line = 0;
  /// With the lines under it.
  std::string_view text;
};

/// A log's errors, from any of the compilers, but for those in the code that kernlet adds.
std::vector<Diagnostic> errors_in_source(std::string_view log);

/// The header that a compile did not find, if any.
std::string_view missing_header(std::string_view log);

/// Whether an error is of a kind that code which is right in C++17 gets in C++20.
bool may_be_fault_of_cpp20(std::string_view log);

/// Whether the source is right, and a name failed only because it is a template or is overloaded.
bool only_name_is_ambiguous(std::string_view log);

/// Throws a CompileError whose message has the user's own faults, without the errors that they
/// cause in the code that kernlet adds, and cut to a few lines. Its log has everything. `remedy`,
/// if given, takes the place of the usual advice.
[[noreturn]] void throw_compile_error(const Source& source, std::string_view name,
                                      std::string_view arch, const std::string& log,
                                      const std::string& remedy = {});

}  // namespace kernlet::detail
