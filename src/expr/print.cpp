#include "expr/print.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "expr/integers.h"

namespace kernlet::detail::expr {
namespace {

/// The shortest digits that give the same float, or its bits.
std::string literal(float value) {
  if (!std::isfinite(value)) return cat("__uint_as_float(", std::bit_cast<unsigned>(value), "U)");
  const std::string digits = cat(value);
  return cat(digits, digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

/// The variable of node `id` is `prefix`, `id` and `suffix`.
std::string substitute(std::string_view pattern, const Node& node, char prefix,
                       const std::string& suffix) {
  std::string code(pattern);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    code = replace_all(std::move(code), cat('$', i), cat(prefix, node.inputs[i], suffix));
    code = replace_all(std::move(code), cat('#', i), cat('v', node.inputs[i], suffix));
  }
  return code;
}

/// For a leaf or a pointwise node, where each input is a float.
std::string statement(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const std::string code = node.is_input() ? cat('x', node.position())
                           : node.operation == &kConstant
                               ? literal(static_cast<float>(node.value))
                               : substitute(node.operation->code, node, 'v', "");
  return cat("    const float v", id, " = ", code, ";\n");
}

std::string parameters(const Graph& graph, std::string_view type) {
  std::string text;
  for (std::size_t i = 0; i < graph.input_count(); ++i)
    text += cat(i > 0 ? ", " : "", type, " x", i);
  return text;
}

/// Prints `apply`, which computes the unreduced nodes for two columns of the accumulator. Node 3's
/// second item is the float v3_1 and, if it can be an integer, also i3_1.
class PairPrinter {
 public:
  PairPrinter(const Graph& graph, const std::vector<bool>& integer_inputs)
      : graph_(graph), integers_(graph, integer_inputs) {}

  std::string print(const std::vector<bool>& integer_results) {
    text_ = cat("  __device__ __forceinline__ static void apply(const auto& sink, ",
                "gemm::Index row, gemm::Index pair, ", parameters(graph_, "const auto&"), ") {\n");
    for (NodeId id = 0; id < graph_.nodes().size(); ++id) {
      const Shape& shape = graph_[id].shape;
      for (int item = 0; item < shape.items_per_pair() && !shape.is_reduced(); ++item)
        define(id, item);
    }
    std::size_t slot = 0;
    for (const NodeId id : graph_.results()) {
      if (!graph_[id].shape.is_reduced())
        send(slot, id, integer_results[slot] && integers_.possible[id]);
      ++slot;
    }
    for (const NodeId id : graph_.reductions()) send(slot++, graph_[id].inputs[0], false);
    return text_ + "  }\n";
  }

 private:
  std::string code(const Node& node, int item, bool in_integers) const {
    const char prefix = in_integers ? 'i' : 'v';
    if (node.is_input()) return cat('x', node.position(), '[', item, ']');
    if (node.operation == &kConstant) {
      return in_integers ? cat(static_cast<long long>(node.value), "LL")
                         : literal(static_cast<float>(node.value));
    }
    if (node.is("row")) return "row";
    if (node.is("column")) return cat("pair * ", node.shape.items_per_pair(), " + ", item);
    if (node.is("interleave")) return cat(prefix, node.inputs[item % 2], '_', item / 2);
    if (node.kind() == Kind::Shuffle)
      return cat(prefix, node.inputs[0], '_', 2 * item + (node.is("odd") ? 1 : 0));
    return substitute(in_integers ? node.operation->integer_code : node.operation->code, node,
                      prefix, cat('_', item));
  }

  void define(NodeId id, int item) {
    const auto line = [&](std::string_view type, char prefix, const std::string& value) {
      text_ += cat("    [[maybe_unused]] const auto ", prefix, id, '_', item, " = static_cast<",
                   type, ">(", value, ");\n");
    };
    if (integers_.possible[id]) line("gemm::Index", 'i', code(graph_[id], item, true));
    line("float", 'v', code(graph_[id], item, integers_.used[id]));
  }

  void send(std::size_t slot, NodeId id, bool as_integers) {
    const int items = graph_[id].shape.items_per_pair();
    text_ += cat("    sink(gemm::Slot<", slot, ">{}, gemm::Items<",
                 as_integers ? "gemm::Index" : "float", ", ", items, ">{{");
    for (int item = 0; item < items; ++item)
      text_ += cat(item > 0 ? ", " : "", as_integers ? 'i' : 'v', id, '_', item);
    text_ += "}});\n";
  }

  const Graph& graph_;
  Integers integers_;
  std::string text_;
};

/// `finish` for one reduced result.
std::string finish_function(const Graph& graph, std::size_t slot) {
  const NodeId result = graph.results()[slot];
  const std::vector<NodeId>& reductions = graph.reductions();
  std::vector<bool> is_reduction(graph.nodes().size());
  for (const NodeId id : reductions) is_reduction[id] = true;
  const std::vector<bool> needed = graph.ancestors({result}, is_reduction);

  std::string text = cat("  __device__ static float finish(gemm::Slot<", slot,
                         ">, const auto& total, const auto& operand) {\n");
  for (NodeId id = 0; id <= result; ++id) {
    if (!needed[id]) continue;
    if (is_reduction[id]) {
      const auto index = std::ranges::find(reductions, id) - reductions.begin();
      text += cat("    const float v", id, " = total(gemm::Slot<", graph.results().size() + index,
                  ">{});\n");
    } else if (graph[id].is_input()) {
      text +=
          cat("    const float v", id, " = operand(gemm::Slot<", graph[id].position(), ">{});\n");
    } else {
      text += statement(graph, id);
    }
  }
  return cat(text, "    return v", result, ";\n  }\n");
}

}  // namespace

std::string device_function(const Graph& graph) {
  std::string text = cat("  __device__ static float apply(", parameters(graph, "float"), ") {\n");
  for (NodeId id = 0; id < graph.nodes().size(); ++id) text += statement(graph, id);
  return cat(text, "    return v", graph.results().front(), ";\n  }\n");
}

std::string compound_functions(const Graph& graph, const std::vector<bool>& integer_inputs,
                               const std::vector<bool>& integer_results) {
  std::string text = PairPrinter(graph, integer_inputs).print(integer_results);
  for (std::size_t slot = 0; slot < graph.results().size(); ++slot) {
    if (graph[graph.results()[slot]].shape.is_reduced()) text += finish_function(graph, slot);
  }
  return text;
}

}  // namespace kernlet::detail::expr
