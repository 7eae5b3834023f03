#pragma once

#include <string>
#include <vector>

#include "kernlet/compile/source.h"
#include "kernlet/launch/compiled_kernel.h"

namespace kernlet::detail {

struct SourceLine {
  /// Empty for the source itself.
  std::string header;
  /// 0 if it is not known.
  int number = 0;

  /// "line 3", or "line 3 of tile.cuh".
  std::string to_string() const;
};

/// Adds a line of a line table, unless it is in a header of kernlet, CUDA or the standard library.
void add_users_line(std::vector<SourceLine>& lines, const Source& source,
                    const std::filesystem::path& file, int number);

/// As the source has it.
std::string variable_name(const std::string& symbol);

/// The names of the kernel's parameters, if its definition is in the source or one of these
/// headers.
std::vector<std::string> parameter_names(const CompiledKernel& kernel,
                                         const std::vector<SourceLine>& lines);

}  // namespace kernlet::detail
