#pragma once

#include <string>
#include <vector>

#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// One run of a compiler: the user's source and what kernlet adds to it.
struct CompileRequest {
  const Source& source;
  std::string arch;
  /// Headers to include ahead of the source.
  std::vector<std::string> includes{};
  /// Code to put after the source.
  std::string appendix{};
  /// Constant expressions that give the addresses of kernels or variables. Each is instantiated.
  std::vector<std::string> addresses{};
};

struct CompileOutput {
  bool succeeded = false;
  std::string binary;
  /// Diagnostics only.
  std::string log;
  /// ptxas's report on registers and memory.
  std::string resource_report;
  /// The symbol that each of the request's addresses points to.
  std::vector<std::string> symbols;
};

/// Faults in the source give a failed output. A bad target or option, or a missing compiler,
/// throws.
CompileOutput run_nvrtc(const CompileRequest& request);

}  // namespace kernlet::detail
