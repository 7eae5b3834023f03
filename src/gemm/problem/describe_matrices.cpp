#include <algorithm>

#include "base/text.h"
#include "gemm/problem/describe.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kNoSilentCast = "Convert one of them; nothing is cast silently.";

/// A vector is one row of A, or one column of B.
TensorArg to_matrices(const Unwrapped& matrix, int k_axis) {
  const NamedArgument named = matrix.values();
  const ArrayView& array = named.array();
  if (array.rank() == 0)
    named.refuse_type("a vector, a matrix or a batch of them", "Add an axis, as x[None] does.");
  if (!is_gemm_dtype(array.dtype()) && !matrix.format)
    named.refuse_type(kGemmDtypes, "Convert it to one of them.");
  return to_tensor(named,
                   array.rank() > 1 ? MatrixAxes{} : MatrixAxes{k_axis == kRow, k_axis == kColumn});
}

void require_matrix(const NamedArgument& named) {
  if (named.array().rank() != 2)
    named.refuse_value("two axes in a GEMM with groups", "Merge any leading axes into the rows.");
}

}  // namespace

void GemmCall::read_matrices() {
  const Unwrapped first(named_input(0));
  const Unwrapped second(named_input(1));
  const NamedArgument named_a = first.values();
  const NamedArgument named_b = second.values();
  const TensorArg a = to_matrices(first, kColumn);
  const TensorArg b = to_matrices(second, kRow);
  const bool both_fp8 = size_of(dtype_of(a)) == 1 && size_of(dtype_of(b)) == 1;
  if (a.dtype != b.dtype && !both_fp8 && !first.format && !second.format)
    named_b.refuse_type(cat(name_of(dtype_of(a)), ", as a is"), kNoSilentCast);
  if ((second.gather.data ? second.gather.size : b.sizes[kRow]) != a.sizes[kColumn]) {
    named_b.refuse_value(cat(counted(a.sizes[kColumn], second.gather.data ? "gathered row" : "row"),
                             ", since a has shape ", named_a.array().shape_text()),
                         "A GEMM is (M, K) by (K, N). For weights stored as (N, K), pass w.T.");
  }
  if (second.ends) {
    group_depth(first, second);
  } else if (first.ends) {
    group_rows(first, second);
  } else {
    broadcast_batches(named_a, named_b);
  }
  if (a.sizes[kColumn] > kLongestAxis)
    named_a.refuse_value(cat("at most ", kLongestAxis, " columns"), "Split the GEMM along K.");
  axes_ = {named_a.array().rank() > 1, named_b.array().rank() > 1};
  add_matrix(first, a, !second.ends);
  add_matrix(second, b, !second.ends);
  if (epilogue_.weights() == 2) add_second_weight(second);
}

void GemmCall::broadcast_batches(const NamedArgument& a, const NamedArgument& b) {
  leading_.broadcast(LeadingAxes::of(a.array(), 2));
  if (const auto size = leading_.broadcast(LeadingAxes::of(b.array(), 2))) {
    b.refuse_value(
        cat("a batch of ", *size, " or of 1, since a has shape ", a.array().shape_text()),
        "Make the batches agree.");
  }
}

void GemmCall::group_rows(const Unwrapped& a, const Unwrapped& b) {
  require_matrix(a.values());
  const KernletIndices ends = a.ends.value_or(KernletIndices{});
  const ArrayView& weights = b.values().array();
  if (weights.rank() != 3 || weights.shape()[0] != ends.size) {
    b.values().refuse_value(cat("the shape (", ends.size, ", K, N), a matrix for each of the ends"),
                            "Stack the groups' weights. If they are (G, N, K), pass w.mT.");
  }
  const std::int64_t rows = a.values().array().shape()[0];
  if (rows > kLongestAxis)
    a.values().refuse_value(cat("at most ", kLongestAxis, " rows"), "Split the GEMM along M.");
  problem_.grouping = Grouping::kRows;
  problem_.groups = {ends, a.gather.data ? a.gather.size : rows};
}

void GemmCall::group_depth(const Unwrapped& a, const Unwrapped& b) {
  if (a.ends)
    b.values().refuse_type("no Grouped, since a is one", "Pass the groups with one of the two.");
  if (a.format || b.format || epilogue_.weights() != 1) {
    b.values().refuse_type("one weight and no Quantized where B is a Grouped",
                           "Dequantise the matrices, and make a call for each weight.");
  }
  require_matrix(a.values());
  require_matrix(b.values());
  problem_.grouping = Grouping::kDepth;
  problem_.groups = {b.ends.value_or(KernletIndices{}), a.values().array().shape()[1]};
  const std::int64_t groups = problem_.groups.ends.size;
  leading_.broadcast({&groups, 1});
}

void GemmCall::add_matrix(const Unwrapped& matrix, TensorArg tensor, bool prefer_k_major) {
  const NamedArgument named = matrix.values();
  const bool is_b = !problem_.matrices.empty();
  const int k_axis = is_b ? kRow : kColumn;
  int axis = prefer_k_major ? k_axis : kRow + kColumn - k_axis;
  if (!matrix.encoding.is_packed()) {
    axis = dense_axis(named, tensor, axis);
    normalize_strides(tensor, axis);
  }
  Matrix& added = problem_.matrices.push_back(matrix.matrix(tensor, axis));
  if (is_b) {
    added.values = transposed(added.values);
    added.k_major = !added.k_major;
  }
  leading_.add(&named.array(), 2);
  if (is_b && problem_.groups_rows()) take_batch_axis(added.values, named.array());
  if (!added.scales) return;
  leading_.add(matrix.scales_array(), 2);
  if (is_b) added.scales = transposed(*added.scales);
  if (is_b && problem_.groups_rows()) take_batch_axis(added.scales->tensor, *matrix.scales_array());
}

void GemmCall::add_second_weight(const Unwrapped& first) {
  const Unwrapped second(named_input(2));
  const NamedArgument named = second.values();
  const ArrayView& like = first.values().array();
  const TensorArg tensor = to_matrices(second, kRow);
  if (second.ends) named.refuse_type("no Grouped", "Pass the groups with a.");
  if (second.format != first.format || second.is_transposed != first.is_transposed) {
    named.refuse_type(first.format ? cat("a Quantized in ", name_of(*first.format),
                                         first.is_transposed ? ", transposed" : "", ", as b1 is")
                                   : "an array, as b1 is",
                      "Quantise both weights in the same way.");
  }
  if (dtype_of(tensor) != like.dtype())
    named.refuse_type(cat(name_of(like.dtype()), ", as b1 is"), kNoSilentCast);
  if (!std::ranges::equal(named.array().shape(), like.shape()))
    named.refuse_value(cat("the shape of b1, ", like.shape_text()),
                       "For weights stored as (N, K), pass w.T.");
  add_matrix(second, tensor, problem_.b().k_major);
}

}  // namespace kernlet::detail
