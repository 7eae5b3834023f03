#include "gemm/variants.h"

#include "base/text.h"
#include "compile/type_names.h"

namespace kernlet::detail {

VariantKey::VariantKey(const Problem& problem, std::array<int, 8> choices)
    : own(choices),
      common{problem.a.dtype, problem.b.dtype, problem.out.dtype, problem.a_along_k,
             problem.b_along_k} {
  for (std::size_t i = 0; i < problem.operand_count; ++i)
    common[5 + i] = problem.operands[i].dtype << 2 | static_cast<int>(problem.roles[i]);
}

FusedParameter::FusedParameter(const Problem& problem)
    : count(1 + std::max<std::size_t>(problem.operand_count, 1)) {
  tensors[0] = problem.out;
  tensors[1] = {};
  std::copy_n(problem.operands, problem.operand_count, tensors + 1);
}

std::string epilogue_source(const gemm::Epilogue& epilogue, const Problem& problem) {
  constexpr const char* kRoles[] = {"Number", "PerRow", "PerColumn", "PerItem"};
  std::string types(cpp_type(dtype_of(problem.out)));
  for (std::size_t i = 0; i < problem.operand_count; ++i) {
    types += cat(", gemm::", kRoles[static_cast<int>(problem.roles[i])]);
    if (problem.roles[i] != Role::Number)
      types += cat('<', cpp_type(dtype_of(problem.operands[i])), '>');
  }
  return cat("\nnamespace gemm = kernlet::gemm;\n\nstruct Function {\n", epilogue.device_function(),
             "};\nusing Fused = gemm::Epilogue<Function, ", types, ">;\n");
}

}  // namespace kernlet::detail
