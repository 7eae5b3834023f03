#pragma once

#include <optional>

#include "expr/graph.h"

namespace kernlet::detail::expr {

/// What a graph demands of a call's arrays.
struct Usage {
  struct OfInput {
    /// Of the unreduced values that it meets.
    int width = 0;
    /// It can then have only one column.
    bool has_several_widths = false;
    /// It can then have only one item.
    bool meets_reduced = false;
    /// Whether it matters that a number is an integer.
    bool meets_index = false;
  };
  struct OfResult {
    Shape shape;
    /// Whether it is a whole number that comes from an index, whatever the operands are.
    bool is_index;
    /// If it can be a whole number: a bit for each input that must then be one.
    std::optional<std::uint64_t> whole_if;
    bool is_quantized;
  };

  explicit Usage(const Graph& graph);

  std::vector<OfInput> inputs;
  std::vector<OfResult> results;
  /// Whether some value has N / 2 columns, and whether some has other than N.
  bool halves_columns = false;
  bool changes_width = false;
  /// Whether a row of the results depends on its index, or on other rows.
  bool couples_rows = false;
};

}  // namespace kernlet::detail::expr
