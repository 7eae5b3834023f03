#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/compiler.h"
#include "compile/includes/header_scan.h"

namespace kernlet::detail {

/// What an entry says of the machine that made it.
struct Provenance {
  std::string compiler;
  /// Every header name that the compile could have looked for.
  std::vector<std::string> names;
  /// Digests of what those were in the user's folders, and in the compiler's.
  std::string user_headers;
  std::string installed_headers;
};

/// All that decides a compile's output, in two parts. The group needs no compiler: it covers the
/// request, what kernlet adds and the user's headers. The provenance covers the rest, so that a
/// machine with no compiler can still find the entry.
class CompileKey {
 public:
  CompileKey(const Compiler& compiler, const CompileRequest& request);

  /// Nothing if the headers cannot be told; then obscure_include() is why.
  std::optional<std::string> group(const std::string& arch) const;
  const std::string& obscure_include() const { return scan_.obscure; }

  /// After the compile. Nothing if one of the user's headers changed meanwhile.
  std::optional<Provenance> provenance(const Installation& installation,
                                       const CompileOutput& output) const;
  /// Without an installation, whichever compiler made the entry will do.
  bool matches(const Provenance& made, const std::optional<Installation>& installation) const;

 private:
  const std::vector<fs::path>& user_folders() const {
    return request_.source.options().include_dirs;
  }

  const CompileRequest& request_;
  HeaderTexts builtin_;
  HeaderScan scan_;
  std::string digest_;
};

}  // namespace kernlet::detail
