#include "expr/print.h"

#include <bit>
#include <cmath>

#include "base/text.h"

namespace kernlet::detail::expr {
namespace {

/// The shortest digits that give the same float, or its bits.
std::string literal(float value) {
  if (!std::isfinite(value)) return cat("__uint_as_float(", std::bit_cast<unsigned>(value), "U)");
  const std::string digits = cat(value);
  return cat(digits, digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string code_of(const Node& node) {
  if (node.operation == &kInput) return cat('x', node.value);
  if (node.operation == &kConstant) return literal(static_cast<float>(node.value));
  std::string code(node.operation->code);
  for (std::size_t i = 0; i < node.inputs.size(); ++i)
    code = replace_all(std::move(code), cat('$', i), cat('v', node.inputs[i]));
  return code;
}

}  // namespace

std::string device_function(const Graph& graph) {
  std::string text = "  __device__ static float apply(float x0";
  for (std::size_t i = 1; i < graph.input_count(); ++i) text += cat(", float x", i);
  text += ") {\n";
  for (NodeId id = 0; id < graph.nodes().size(); ++id)
    text += cat("    const float v", id, " = ", code_of(graph.nodes()[id]), ";\n");
  return cat(text, "    return v", graph.results().front(), ";\n  }\n");
}

}  // namespace kernlet::detail::expr
