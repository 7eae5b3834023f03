#include "expr/usage.h"

#include <cmath>
#include <span>

#include "expr/integers.h"

namespace kernlet::detail::expr {
namespace {

/// For each node, as Usage::OfResult::whole_if.
std::vector<std::optional<std::uint64_t>> whole_numbers(const Graph& graph) {
  std::vector<std::optional<std::uint64_t>> all;
  for (const Node& node : graph.nodes()) {
    std::optional<std::uint64_t> bits = node.is_input() ? 1ULL << node.position() % 64 : 0;
    const bool rounds =
        node.type() == Type::Bool || node.is("floor") || node.is("round") || node.is("trunc");
    if (!rounds) {
      for (const NodeId input : std::span(node.inputs).subspan(node.is("where") ? 1 : 0))
        bits = bits && all[input] ? std::optional(*bits | all[input].value_or(0)) : std::nullopt;
      const bool is_inexact =
          node.kind() == Kind::Pointwise && node.operation->integer_code.empty();
      if (is_inexact || node.is("logsumexp") || node.value != std::trunc(node.value)) bits.reset();
    }
    all.push_back(bits);
  }
  return all;
}

}  // namespace

Usage::Usage(const Graph& graph) : inputs(graph.input_count()) {
  const Integers with_integers(graph, std::vector(inputs.size(), true));
  std::vector<NodeId> in_integers;
  std::vector<bool> stops;
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    if (with_integers.used[id]) in_integers.push_back(id);
    stops.push_back(!with_integers.used[id] && !with_integers.possible[id]);
  }
  const std::vector<bool> meets_index = graph.ancestors(in_integers, stops);

  std::vector<bool> has_width(inputs.size());
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph[id];
    halves_columns |= node.shape.width < 0;
    changes_width |= node.shape.width != 0;
    couples_rows |= node.is("row") || has_rows(node.shape.reduced);
    if (!node.is_input()) continue;
    OfInput& input = inputs[node.position()];
    input.meets_index |= meets_index[id];
    input.meets_reduced |= node.shape.is_reduced();
    if (node.shape.is_reduced()) continue;
    input.has_several_widths = has_width[node.position()];
    input.width = node.shape.width;
    has_width[node.position()] = true;
  }

  const Integers with_floats(graph, std::vector(inputs.size(), false));
  const auto whole_if = whole_numbers(graph);
  for (const NodeId id : graph.results()) {
    results.push_back({graph[id].shape, with_floats.used[id] && with_floats.possible[id],
                       whole_if[id], graph[id].kind() == Kind::Quantization});
  }
}

}  // namespace kernlet::detail::expr
