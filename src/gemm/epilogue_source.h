#pragma once

#include <span>
#include <string>

#include "gemm/problem/keys.h"

// An epilogue as generated source, and as the kernel parameter that goes with it. Every engine
// uses both.
namespace kernlet::detail {

/// As a template argument.
inline const char* bool_text(bool value) { return value ? "true" : "false"; }

inline const char* grouping_text(Grouping grouping) {
  constexpr const char* kNames[] = {"KernletGrouping::kNone", "KernletGrouping::kRows",
                                    "KernletGrouping::kDepth"};
  return kNames[static_cast<int>(grouping)];
}

/// What a profiler shows: the epilogue's name as an identifier, and then `suffix`.
std::string kernel_name(const gemm::Epilogue& epilogue, std::string_view suffix);

/// The start of a kernel's source. `header` is under kernlet/gemm, and its kernel gets `name`.
std::string include_kernel(std::string_view header, const std::string& name);

/// Defines, in the global namespace, the type Fused: the epilogue with these operands and outputs.
/// epilogue/epilogue.cuh, or for a compound one epilogue/compound.cuh, must come before it.
std::string epilogue_source(const gemm::Epilogue& epilogue, const GemmTypes& types);

/// A value of that type: the outputs, and then at least one operand. A compound epilogue has the
/// accumulator's sizes before them, and the partial results and any scales between.
class EpilogueParameter {
 public:
  /// With `swapped`, each tensor is transposed.
  explicit EpilogueParameter(const GemmProblem& problem, bool swapped = false);

  void* data() { return tensors_.begin(); }
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(tensors_)); }

 private:
  InlineVector<TensorArg, 1 + 2 * kMostOutputs + kMostReductions + kMostOperands> tensors_;
};

}  // namespace kernlet::detail
