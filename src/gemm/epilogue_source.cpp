#include "gemm/epilogue_source.h"

#include "base/text.h"
#include "compile/signature/type_names.h"

namespace kernlet::detail {

std::string kernel_name(const gemm::Epilogue& epilogue, std::string_view suffix) {
  constexpr std::size_t kLongest = 64;
  std::string name;
  for (const char c : std::string_view(epilogue.name()).substr(0, kLongest)) {
    const bool letter = (c | 32) >= 'a' && (c | 32) <= 'z';
    if (letter || (c >= '0' && c <= '9' && !name.empty())) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return cat(name.empty() ? "epilogue" : name, name.ends_with('_') ? "" : "_", suffix);
}

std::string include_kernel(std::string_view header, const std::string& name) {
  return cat("#define KERNLET_KERNEL_NAME ", name, "\n#include <kernlet/gemm/", header, ">\n");
}

// The key of a stored tuned plan covers this text, so it must not change.
std::string epilogue_source(const gemm::Epilogue& epilogue, const GemmTypes& types) {
  constexpr const char* kRoles[] = {"Number", "PerRow", "PerColumn", "PerItem"};
  std::string arguments(cpp_type(types.outputs[0]));
  for (const auto& [dtype, role] : types.operands) {
    arguments += cat(", gemm::", kRoles[static_cast<int>(role)]);
    if (role != Role::Number) arguments += cat('<', cpp_type(dtype), '>');
  }
  return cat("\nnamespace gemm = kernlet::gemm;\n\nstruct Function {\n", epilogue.device_function(),
             "};\nusing Fused = gemm::Epilogue<Function, ", arguments, ">;\n");
}

EpilogueParameter::EpilogueParameter(const GemmProblem& problem, bool swapped) {
  const auto add = [&](const TensorArg& tensor) {
    tensors_.push_back(swapped ? transposed(tensor) : tensor);
  };
  for (const TensorArg& output : problem.outputs) add(output);
  for (const EpilogueOperand& operand : problem.operands) add(operand.tensor);
  if (problem.operands.empty()) add({});
}

}  // namespace kernlet::detail
