#pragma once

#include <string>
#include <vector>

#include "check/checked_library.h"

namespace kernlet::detail {

struct SourceLine {
  /// Empty for the source itself.
  std::string header;
  /// 0 if it is not known.
  int number = 0;

  /// "line 3", or "line 3 of tile.cuh".
  std::string to_string() const;
};

/// The user's lines that a site came from: that of the access, then those of the calls that it was
/// inlined through. It runs binutils' addr2line, and is empty without that.
std::vector<SourceLine> lines_of_site(const CheckedLibrary& library, unsigned site);

/// The names of the kernel's parameters, if its definition is in the source or one of these
/// headers.
std::vector<std::string> parameter_names(const CompiledKernel& kernel,
                                         const std::vector<SourceLine>& lines);

}  // namespace kernlet::detail
