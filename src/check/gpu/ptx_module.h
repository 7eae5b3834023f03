#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::detail {

struct PtxVariable {
  std::string name;
  /// "global", "const", "shared" or "local".
  std::string space;
  /// 0 for dynamic shared memory.
  std::size_t size;
  /// Whether its first value has the address of a variable or function.
  bool holds_address;
  /// Whether that is a variable's.
  bool holds_data_address;
};

/// A file's number and a line.
using PtxLine = std::pair<int, int>;

struct PtxInstruction {
  /// Its place in the module's text.
  std::size_t begin, end;
  /// "%p1", "!%p1", or empty.
  std::string guard;
  /// "ld", "global", "f32".
  std::vector<std::string> opcode;
  std::vector<std::string> operands;
  /// Its own, then those of the calls that it was inlined through.
  std::vector<PtxLine> lines;
  /// Of a load that the compiler has widened: the bytes up to the last that it needs.
  std::optional<std::size_t> used_bytes;
  /// The width of each register that it names.
  std::map<std::string, int> register_bits;

  bool has(std::string_view modifier) const;
  bool is_in_last_operand(std::string_view name) const;
  /// The registers that it writes.
  std::vector<std::string> results() const;
};

struct PtxFunction {
  std::string name;
  /// Everything before its body.
  std::string_view header;
  /// The place of its body's opening brace.
  std::size_t body;
  std::vector<PtxInstruction> instructions;

  bool is_kernel() const;
};

/// An operand such as "[%rd1+-4]".
struct PtxAddress {
  explicit PtxAddress(std::string_view operand);

  /// A register, a symbol or a number.
  std::string base;
  std::string offset = "0";
};

/// As much of PTX as NVRTC and nvcc write, with inline assembly. It keeps no nesting but braces'.
class PtxModule {
 public:
  explicit PtxModule(std::string ptx);
  PtxModule(const PtxModule&) = delete;
  PtxModule& operator=(const PtxModule&) = delete;
  ~PtxModule() = default;

  /// With its comments blanked.
  const std::string& text() const { return text_; }
  /// Those that have a body.
  const std::vector<PtxFunction>& functions() const { return functions_; }
  /// Of the module and of its functions.
  const std::vector<PtxVariable>& variables() const { return variables_; }
  const std::map<int, std::string>& files() const { return files_; }

 private:
  class BodyReader;

  void note_variable(std::string_view declaration);

  std::string text_;
  std::vector<PtxFunction> functions_;
  std::vector<PtxVariable> variables_;
  std::map<int, std::string> files_;
};

/// Of a type such as "f32" or "bf16x2"; 0 for another word.
std::size_t ptx_type_bytes(std::string_view type);

}  // namespace kernlet::detail
