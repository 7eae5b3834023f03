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
  /// Constant expressions that give the addresses of kernels. Each is instantiated.
  std::vector<std::string> kernels{};
  /// The names of variables whose symbols are wanted.
  std::vector<std::string> variables{};
  /// Whether the host will read or write any variable.
  bool keeps_variables = false;
};

struct CompileOutput {
  bool succeeded = false;
  std::string binary;
  /// Diagnostics only.
  std::string log;
  /// ptxas's report on registers and memory.
  std::string resource_report;
  /// Of the request's kernels, then of its variables.
  std::vector<std::string> symbols;
};

/// Faults in the source give a failed output. A bad target or option, or a missing compiler,
/// throws.
CompileOutput run_nvrtc(const CompileRequest& request);
/// The same, for the CPU.
CompileOutput run_host_compiler(const CompileRequest& request);

/// The dynamic shared memory that a library for the CPU has: as much as an H100 gives a block.
inline constexpr int kHostSharedBytes = 232448;

}  // namespace kernlet::detail
