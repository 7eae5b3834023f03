#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "kernlet/compile/source.h"

namespace kernlet::detail {

enum class Product : std::uint8_t {
  Binary,
  /// For the CPU: a library that reports each access to memory, and has line tables.
  CheckedBinary,
  /// For a GPU.
  Ptx,
  /// For a GPU: PTX with line tables, for checks to be added to.
  PtxWithLines,
};

inline bool is_ptx(Product product) { return product >= Product::Ptx; }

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
  Product product = Product::Binary;
  /// A file with the source's text, which line tables and the log then name in its place.
  std::string copy_of_source{};

  CompileRequest of(const Source& other) const {
    return {other, arch, includes, appendix, kernels, variables, keeps_variables, product};
  }
};

struct CompileOutput {
  bool succeeded = false;
  /// It failed for a fault in the text, and so would fail again.
  bool rejected = false;
  std::string binary;
  /// Diagnostics only.
  std::string log;
  /// ptxas's report on registers and memory.
  std::string resource_report;
  /// Of the request's kernels, then of its variables.
  std::vector<std::string> symbols;
  /// The headers that it read, if the compiler tells.
  std::vector<std::filesystem::path> headers_read;
};

/// Parts a GPU compiler's diagnostics from ptxas's report.
void sort_log(std::string_view text, CompileOutput& output);

/// Whether the product needs line tables that the user's options do not ask for.
bool needs_line_flag(const CompileRequest& request);

/// The request's source and appendix, with their own line numbers.
std::string numbered_text(const CompileRequest& request);

/// Texts by the names that they are included as.
using HeaderTexts = std::map<std::string, std::string>;

/// A compiler as it is on this machine.
struct Installation {
  /// Changes with the compiler's build, and not with its place.
  std::string identity;
  /// Searched after the user's folders.
  std::vector<std::filesystem::path> include_dirs{};
  /// Folders that hold, at any depth, the headers which it finds by itself.
  std::vector<std::filesystem::path> system_dirs{};
};

class Compiler {
 public:
  Compiler() = default;
  virtual ~Compiler() = default;
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  /// What kernlet itself puts into every run, apart from headers. It needs no installation.
  virtual std::string recipe() const = 0;
  /// The headers that kernlet supplies.
  virtual HeaderTexts headers(const Source& source) const = 0;
  /// Runs and loads nothing. Throws SetupError if the compiler is missing.
  virtual Installation installation() const = 0;
  /// Faults in the source give a failed output. A bad target or option throws.
  virtual CompileOutput run(const CompileRequest& request) const = 0;
};

const Compiler& nvrtc_compiler();
/// Makes a cubin.
const Compiler& nvcc_compiler();
/// nvcc again, with CUTLASS's headers. It makes a shared library.
const Compiler& cutlass_compiler();
/// For the CPU.
const Compiler& host_compiler();

/// The dynamic shared memory that a library for the CPU has: as much as an H100 gives a block.
inline constexpr int kHostSharedBytes = 232448;

}  // namespace kernlet::detail
