#pragma once

#include "expr/usage.h"
#include "kernlet/gemm/epilogue.h"

namespace kernlet::detail {

// A derived epilogue also reads and writes saved values and gradients. These hold the largest.
inline constexpr std::size_t kMostOperands = 60;
inline constexpr std::size_t kMostOutputs = 28;
inline constexpr std::size_t kMostReductions = 96;

enum class Author : std::uint8_t {
  User,
  /// A user's compound epilogue, with saved values as further results.
  UserWithSaved,
  /// Any other pass of a derivative. Every engine must take it.
  Derivative,
};

/// The inside of an Epilogue.
struct Expression {
  Expression(expr::Graph from, Author made_by)
      : graph(std::move(from)), usage(graph), author(made_by) {}

  expr::Graph graph;
  expr::Usage usage;
  Author author;
};

}  // namespace kernlet::detail
