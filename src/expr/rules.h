#pragma once

#include <functional>

#include "expr/term.h"

// The derivative of each operation. At ties and kinks they make torch's choices.
namespace kernlet::detail::expr {

/// The gradient of the loss by one node. It is 0 wherever `mask` is, even if `value` is NaN there,
/// so a branch that was not taken spoils nothing. A null mask is all ones, and a null value is 0.
struct Adjoint {
  /// With the mask applied.
  TermPtr masked() const;
  void add(const Adjoint& other);

  TermPtr value{};
  TermPtr mask{};
};

/// How the backward pass gets at the forward pass.
struct ForwardValues {
  std::function<TermPtr(NodeId)> value;
  /// For amax and amin: how many items equal the result.
  std::function<TermPtr(NodeId)> ties;
};

/// What a node whose adjoint is `adjoint` adds to that of its input number `which`.
Adjoint pull_back(const Graph& graph, NodeId id, std::size_t which, const Adjoint& adjoint,
                  const ForwardValues& forward);

}  // namespace kernlet::detail::expr
