#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "expr/graph.h"

// An expression while it is being written. It is a tree that belongs to no graph, and the shape of
// a part such as `2 * bias` is still open. Lowering gives each part the shape that its user needs.
namespace kernlet::detail::expr {

struct Term;
using TermPtr = std::shared_ptr<const Term>;

struct Term {
  const Operation* operation;
  std::vector<TermPtr> inputs{};
  /// As a Node's.
  double value = 0;
  /// Of an input: the trace that it belongs to.
  std::uint64_t trace = 0;

  /// What is known of its shape. Unless `has_width`, the width is only the default.
  Shape shape{};
  bool has_width = false;
  /// Whether it surely differs from item to item, so that it cannot meet a reduced value.
  bool varies = false;
  std::size_t depth = 0;
};

TermPtr constant(double value);
TermPtr input(std::size_t position, std::uint64_t trace = 0);
/// The same term, as a matrix of that width.
TermPtr at_width(const TermPtr& term, int width);

/// Any operation but a reduction. Throws an argument error if the inputs' shapes disagree.
TermPtr make_term(std::string_view operation, std::vector<TermPtr> inputs);
TermPtr reduce(std::string_view operation, const TermPtr& x, Axes axes, bool keepdims);

/// The graph of what `results` use. `name` is for errors. Each input must be of that `trace`.
Graph lower(std::string_view name, std::size_t input_count, std::span<const TermPtr> results,
            std::uint64_t trace = 0, std::size_t most_operations = SIZE_MAX);

}  // namespace kernlet::detail::expr
