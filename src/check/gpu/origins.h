#pragma once

#include <map>
#include <set>
#include <string>

#include "check/gpu/ptx_module.h"
#include "kernlet/compile/signature.h"

namespace kernlet::detail {

/// Follows where the pointers in one function's registers came from.
///
/// Each register that may hold a pointer gets a shadow register with its origin, which is moved,
/// added and subtracted as the pointer is. No address changes, and ptxas folds most shadows into
/// constants. A pointer that was loaded from memory or passed to a device function has no origin.
class Origins {
 public:
  /// A parameter's number is its position plus one, and variables' numbers start here.
  static constexpr unsigned kFirstVariable = 8192;
  /// Stands for the arrays of any list.
  static constexpr unsigned kListItem = kFirstVariable - 1;

  /// `signature` is the kernel's, and counts only if the function is that kernel.
  Origins(const PtxModule& module, const PtxFunction& function, const Signature& signature);

  /// Of the shadow registers.
  std::string declarations() const;
  /// The numbers that a register or symbol may have.
  std::set<unsigned> possible(const std::string& operand) const;
  /// An operand that has its origin at run time.
  std::string of(const std::string& operand) const;
  /// Code for after the instruction, which gives its results their origins.
  std::string update(const PtxInstruction& instruction) const;
  /// Whether it may read a pointer from a list's table.
  bool may_load_list_item(const PtxInstruction& instruction) const;

 private:
  /// How a result's origin follows from the operands'.
  struct Rule {
    /// An instruction for the shadows. Without one, the origin is lost.
    std::string opcode{};
    std::vector<std::string> sources{};
  };

  Rule rule_for(const PtxInstruction& instruction) const;
  Rule rule_for_parameter(const PtxInstruction& load) const;

  const Signature& signature_;
  /// Of the variables, and of the pointer parameters under "pointer in" their names.
  std::map<std::string, unsigned> numbers_;
  /// Registers that have the address of a parameter, and its name.
  std::map<std::string, std::string> parameters_;
  std::map<std::string, std::set<unsigned>> possible_;
};

}  // namespace kernlet::detail
