#include "gemm/epilogue_source.h"

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "expr/print.h"

namespace kernlet::detail {
namespace {

std::string role_type(const GemmTypes::OfOperand& operand) {
  constexpr const char* kRoles[] = {"Number", "PerRow", "PerColumn", "PerItem"};
  if (operand.role == Role::Number)
    return operand.dtype == DType::Int64 ? "gemm::Integer" : "gemm::Number";
  return cat("gemm::", kRoles[static_cast<int>(operand.role)], '<', cpp_type(operand.dtype), '>');
}

std::string axes_text(expr::Axes axes) {
  constexpr const char* kNames[] = {"", "Rows", "Columns", "Both"};
  return cat("gemm::Axes::", kNames[static_cast<int>(axes)]);
}

std::string compound_source(const Expression& expression, const GemmTypes& types) {
  const expr::Graph& graph = expression.graph;
  const std::size_t accumulators = types.matrices.size() - 1;
  std::vector<bool> integer_inputs(accumulators);
  std::vector<std::string> operands;
  for (const GemmTypes::OfOperand& operand : types.operands) {
    const expr::Shape shape{expression.usage.inputs[integer_inputs.size()].width};
    integer_inputs.push_back(operand.role == Role::Number ? operand.dtype == DType::Int64
                                                          : is_integral(operand.dtype));
    operands.push_back(cat("gemm::Operand<", operands.size(), ", ", role_type(operand), ", ",
                           shape.items_per_pair(), '>'));
  }
  std::vector<bool> integer_results;
  std::vector<std::string> sinks;
  std::vector<std::string> finished;
  std::size_t slot = 0;
  std::size_t scales_slot = types.outputs.size() + graph.reductions().size();
  for (; slot < types.outputs.size(); ++slot) {
    const expr::Shape& shape = expression.usage.results[slot].shape;
    const std::string_view out = cpp_type(types.outputs[slot]);
    integer_results.push_back(is_integral(types.outputs[slot]));
    if (shape.is_reduced()) {
      finished.push_back(
          cat("gemm::Reduced<", slot, ", ", out, ", ", axes_text(shape.reduced), '>'));
    } else if (expression.usage.results[slot].is_quantized) {
      sinks.push_back(cat("gemm::Quantized<", slot, ", ", sinks.size(), ", ", scales_slot++, ", ",
                          shape.items_per_pair(), '>'));
    } else {
      sinks.push_back(cat("gemm::Stored<", slot, ", ", sinks.size(), ", ", out, ", ",
                          shape.items_per_pair(), '>'));
    }
  }
  for (const expr::NodeId id : graph.reductions()) {
    const expr::Node& node = graph[id];
    sinks.push_back(cat("gemm::Reduction<", slot++, ", ", node.operation->code, ", ",
                        axes_text(node.shape.reduced), ", ",
                        graph[node.inputs[0]].shape.items_per_pair(), '>'));
  }
  const auto list = [](const std::vector<std::string>& items) {
    return cat(",\n    gemm::List<", join(items, ", "), '>');
  };
  return cat("\nnamespace gemm = kernlet::gemm;\n\nstruct Function {\n",
             expr::compound_functions(graph, integer_inputs, integer_results),
             "};\nusing Fused = gemm::CompoundEpilogue<Function, ", accumulators, list(operands),
             list(sinks), list(finished), ">;\n");
}

}  // namespace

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
  if (types.is_compound) return compound_source(epilogue.expression(), types);
  std::string arguments(cpp_type(types.outputs[0]));
  for (const GemmTypes::OfOperand& operand : types.operands) arguments += ", " + role_type(operand);
  return cat("\nnamespace gemm = kernlet::gemm;\n\nstruct Function {\n", epilogue.device_function(),
             "};\nusing Fused = gemm::Epilogue<Function, ", arguments, ">;\n");
}

EpilogueParameter::EpilogueParameter(const GemmProblem& problem, bool swapped) {
  const auto add = [&](const TensorArg& tensor) {
    tensors_.push_back(swapped ? transposed(tensor) : tensor);
  };
  if (problem.is_compound()) add({.sizes = {problem.batch(), problem.m(), problem.n()}});
  for (const GemmOutput& output : problem.outputs) add(output.tensor);
  for (const TensorArg& partials : problem.partials) add(partials);
  for (const GemmOutput& output : problem.outputs) {
    if (output.scales) add(*output.scales);
  }
  for (const EpilogueOperand& operand : problem.operands) add(operand.tensor);
  if (problem.operands.empty()) add({});
}

}  // namespace kernlet::detail
