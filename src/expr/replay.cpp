#include "expr/replay.h"

#include <cmath>

#include "base/text.h"
#include "expr/term.h"
#include "kernlet/base/error.h"

namespace kernlet::detail::expr {

Graph replay(std::string_view name, std::size_t input_count, std::span<const StoredNode> nodes,
             std::span<const NodeId> results) {
  const auto require = [&](bool is_right) {
    if (!is_right)
      throw ArgumentValueError(cat("The epilogue ", name, " is damaged. Save it again."));
  };
  std::vector<TermPtr> terms;
  const auto find = [&](std::span<const NodeId> ids) {
    std::vector<TermPtr> found;
    for (const NodeId id : ids) {
      require(id < terms.size());
      found.push_back(terms[id]);
    }
    return found;
  };
  for (const auto& [operation, inputs, value, shape] : nodes) {
    TermPtr term;
    if (operation == kInput.name) {
      require(value >= 0 && value < static_cast<double>(input_count) && value == std::trunc(value));
      term = input(static_cast<std::size_t>(value));
    } else if (operation == kConstant.name) {
      term = constant(value);
    } else if (operation_named(operation).kind == Kind::Reduction) {
      require(inputs.size() == 1 && shape.reduced <= Axes::Both);
      term = reduce(operation, find(inputs)[0], shape.reduced, shape.keepdims);
    } else {
      term = make_term(operation, find(inputs));
    }
    terms.push_back(term->inputs.empty() && !shape.is_reduced() ? at_width(term, shape.width)
                                                                : term);
  }
  return lower(name, input_count, find(results));
}

}  // namespace kernlet::detail::expr
