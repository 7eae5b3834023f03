#pragma once

#include <initializer_list>

#include "gemm/problem/leading_axes.h"
#include "gemm/problem/wrappers.h"
#include "kernlet/gemm/gemm.h"

namespace kernlet::detail {

/// Checks a call's arguments, and describes them as GemmProblems. Every error names its argument.
/// It refers to the epilogue and the inputs.
///
/// Its work is in describe_matrices.cpp, describe_inputs.cpp and describe_outputs.cpp.
class GemmCall {
 public:
  /// From A, each B and the operands.
  GemmCall(const gemm::Epilogue& epilogue, Arguments inputs);
  /// For two matrices that the caller has made of the first inputs, and has checked.
  GemmCall(const gemm::Epilogue& epilogue, Arguments inputs, const Matrix& a, const Matrix& b);

  /// With their default dtypes.
  std::vector<gemm::Result> results() const;

  // One of these two comes next.

  void set_outputs(Arguments outs);
  /// A dtype stands for a contiguous array with no memory.
  void assume_outputs(std::span<const gemm::Output> outs);

  // And then one of these three, once.

  void for_each_problem(const std::function<void(const GemmProblem&)>& visit);
  /// For planning, tuning and precompiling, which launch nothing.
  GemmProblem first_problem();
  /// The same, with a batch that has not been folded into the rows.
  GemmProblem first_batch();

 private:
  using Shape = InlineVector<std::int64_t, ArrayView::kMaxRank>;

  void read_matrices();
  void broadcast_batches(const NamedArgument& a, const NamedArgument& b);
  void group_rows(const Unwrapped& a, const Unwrapped& b);
  void group_depth(const Unwrapped& a, const Unwrapped& b);
  /// It is a B unless the problem has no matrix yet.
  void add_matrix(const Unwrapped& matrix, TensorArg tensor, bool prefer_k_major);
  void add_second_weight(const Unwrapped& first);

  void read_operands();
  EpilogueOperand read_operand(std::size_t index);
  void check_group_operand(const NamedArgument& named, const expr::Shape& shape) const;
  void check_sizes() const;
  void choose_outputs();

  NamedArgument named_input(std::size_t position) const;
  /// Of a value of that shape in this call.
  MatrixAxes axes_of(const expr::Shape& shape) const;
  /// Whether it has an axis for the groups. A backward pass reduces each group's rows apart.
  bool is_per_group(const expr::Shape& shape) const;
  Shape sizes_of(const expr::Shape& shape) const;
  std::string shape_text(const expr::Shape& shape) const;

  void check_count(std::size_t count) const;
  /// What an output's dtype must be if it may not be `dtype`, or else nothing.
  std::string_view expected_dtype(std::size_t index, DType dtype) const;
  void set_output(std::size_t index, const Argument& argument);
  /// `array` is the output, or its scales.
  void claim_memory(const NamedArgument& out, const ArrayView& array, std::size_t index);

  const gemm::Epilogue& epilogue_;
  const expr::Usage& usage_ = epilogue_.expression().usage;
  Arguments inputs_;
  std::size_t first_operand_ = inputs_.size() - epilogue_.operands().size();
  GemmProblem problem_;
  LeadingAxes leading_;
  /// Of the accumulator, which lacks one if A or B is a vector.
  MatrixAxes axes_;
  /// A bit for each of the expression's inputs that holds integers.
  std::uint64_t integers_ = 0;
  /// The outputs' arrays so far, each with its result's index.
  InlineVector<std::pair<const ArrayView*, std::size_t>, 2 * kMostOutputs> written_;
};

}  // namespace kernlet::detail
