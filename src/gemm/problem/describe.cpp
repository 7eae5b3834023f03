#include "gemm/problem/describe.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kDtypes = "float16, bfloat16, float32, float8_e4m3fn or float8_e5m2";
constexpr std::int64_t kLongestK = (std::int64_t{1} << 31) - 1024;

bool is_gemm_dtype(DType dtype) { return is_real_float(dtype) && dtype != DType::Float64; }

std::string shape_text(const TensorArg& tensor) {
  return cat('(', join(std::span(tensor.sizes).last(tensor.rank), ", "), ')');
}

/// The axis that it is dense along, with `preferred` if both will do.
int dense_axis(const NamedArgument& named, const TensorArg& tensor, int preferred) {
  for (const int axis : {preferred, kRow + kColumn - preferred}) {
    if (is_dense_along(tensor, axis)) return axis;
  }
  named.refuse_value(
      "a row-major or column-major matrix",
      cat("Its rows are ", tensor.strides[kRow], " items apart and its columns ",
          tensor.strides[kColumn],
          ". Make it contiguous, as x.contiguous() or numpy.ascontiguousarray(x) does."));
}

TensorArg to_matrices(const NamedArgument& named) {
  const ArrayView& array = named.array();
  if (array.rank() != 2 && array.rank() != 3) {
    named.refuse_type("a matrix or a batch of them, with 2 or 3 axes",
                      array.rank() < 2 ? "Add an axis, as x[None, :] or x[:, None] does."
                                       : "Reshape it to merge the leading axes.");
  }
  if (!is_gemm_dtype(array.dtype())) named.refuse_type(kDtypes, "Convert it to one of them.");
  return to_tensor(named);
}

NamedArgument named_operand(const gemm::Epilogue& epilogue, std::size_t index,
                            const Argument& argument) {
  const std::string& name = epilogue.operands()[index];
  return {epilogue.name(), name.empty() ? std::string_view("an operand") : name, argument};
}

Role read_operand(const NamedArgument& named, const TensorArg& out, TensorArg& operand) {
  const Argument& argument = named.argument;
  if (argument.kind() == Argument::Kind::HugeInteger) {
    operand = {.value = static_cast<float>(argument.huge_integer().odd)};
    return Role::Number;
  }
  if (argument.kind() == Argument::Kind::Number && !is_complex(argument.number().dtype())) {
    operand = {.value = static_cast<float>(argument.number().to(DType::Float32).to_double())};
    return Role::Number;
  }
  const bool explained =
      argument.kind() == Argument::Kind::Refused && !argument.refusal().remedy.empty();
  if (argument.kind() != Argument::Kind::Array && !explained)
    named.refuse_type("a real number or an array",
                      "Pass one of those; each item is read as a float32.");
  const ArrayView& array = named.array();
  if (!is_integral(array.dtype()) && !is_real_float(array.dtype()))
    named.refuse_type("an array of real numbers", "Convert it to float32.");

  bool fits = array.rank() <= out.rank;
  if (fits) operand = to_tensor(named);
  for (int axis = 0; fits && axis < 3; ++axis)
    fits = operand.sizes[axis] == 1 || operand.sizes[axis] == out.sizes[axis];
  if (!fits) {
    named.refuse_value(
        cat("a shape that broadcasts to ", shape_text(out)),
        cat("Give one value for each column the shape (", out.sizes[kColumn],
            ",), and one for each row (", out.sizes[kRow], ", 1), as x[:, None] does."));
  }
  if (operand.sizes[kColumn] == 1) return Role::PerRow;
  return array.rank() == 1 ? Role::PerColumn : Role::PerItem;
}

/// `tensor` is as the caller gave it, in which K is the axis `k_axis`.
Matrix as_matrix(const NamedArgument& named, TensorArg tensor, int k_axis, bool prefer_k_major) {
  const int axis = dense_axis(named, tensor, prefer_k_major ? k_axis : kRow + kColumn - k_axis);
  normalize_strides(tensor, axis);
  return {k_axis == kColumn ? tensor : transposed(tensor), axis == k_axis};
}

Matrix another_weight(const NamedArgument& named, const TensorArg& first, bool prefer_k_major) {
  const TensorArg tensor = to_matrices(named);
  if (tensor.dtype != first.dtype)
    named.refuse_type(cat(name_of(dtype_of(first)), ", as b1 is"),
                      "Convert one of them; nothing is cast silently.");
  if (tensor.rank != first.rank || !std::ranges::equal(tensor.sizes, first.sizes))
    named.refuse_value(cat("the shape of b1, ", shape_text(first)),
                       "For weights stored as (N, K), pass w.T.");
  return as_matrix(named, tensor, kRow, prefer_k_major);
}

bool is_same_view(const TensorArg& first, const TensorArg& second) {
  return first.data == second.data && size_of(dtype_of(first)) == size_of(dtype_of(second)) &&
         std::ranges::equal(first.sizes, second.sizes) &&
         std::ranges::equal(first.strides, second.strides);
}

}  // namespace

GemmProblem describe_dense(const gemm::Epilogue& epilogue, Arguments inputs) {
  const std::string& name = epilogue.name();
  const bool two = epilogue.weights() == 2;
  if (inputs.size() != 1 + epilogue.weights() + epilogue.operands().size()) {
    throw ArgumentTypeError(cat(name, " takes a, ", two ? "b1, b2" : "b", " and ",
                                counted(epilogue.operands().size(), "operand"), ", got ",
                                counted(inputs.size(), "argument"), " in all."));
  }
  const NamedArgument first{name, "a", inputs[0]};
  const NamedArgument second{name, two ? "b1" : "b", inputs[1]};
  const TensorArg a = to_matrices(first);
  const TensorArg b = to_matrices(second);
  const bool both_fp8 = size_of(dtype_of(a)) == 1 && size_of(dtype_of(b)) == 1;
  if (a.dtype != b.dtype && !both_fp8)
    second.refuse_type(cat(name_of(dtype_of(a)), ", as a is"),
                       "Convert one of them; nothing is cast silently.");
  if (b.sizes[kRow] != a.sizes[kColumn]) {
    second.refuse_value(
        cat(counted(a.sizes[kColumn], "row"), ", since a has shape ", shape_text(a)),
        "A GEMM is (M, K) by (K, N). For weights stored as (N, K), pass w.T.");
  }
  if (a.sizes[kBatch] != b.sizes[kBatch] && a.sizes[kBatch] != 1 && b.sizes[kBatch] != 1)
    second.refuse_value(cat("a batch of ", a.sizes[kBatch], " or of 1"), "Make the batches agree.");
  if (a.sizes[kColumn] > kLongestK)
    first.refuse_value(cat("at most ", kLongestK, " columns"), "Split the GEMM along K.");
  GemmProblem problem = describe_matrices(
      epilogue, {as_matrix(first, a, kColumn, true), as_matrix(second, b, kRow, true)},
      inputs.subspan(1 + epilogue.weights()));
  if (two)
    problem.matrices.push_back(another_weight({name, "b2", inputs[2]}, b, problem.b().k_major));
  return problem;
}

GemmProblem describe_matrices(const gemm::Epilogue& epilogue,
                              std::initializer_list<Matrix> matrices, Arguments operands) {
  GemmProblem problem;
  problem.epilogue_clocks = epilogue.clocks_per_item();
  for (const Matrix& matrix : matrices) problem.matrices.push_back(matrix);
  const TensorArg& a = problem.a().values;
  const TensorArg& b = problem.b().values;
  const TensorArg& out = problem.outputs.push_back(
      {.sizes = {a.sizes[kBatch] == 1 ? b.sizes[kBatch] : a.sizes[kBatch], a.sizes[kRow],
                 b.sizes[kRow]},
       .rank = std::max(a.rank, b.rank),
       .dtype = problem.item_bytes() > 1 ? a.dtype : static_cast<unsigned char>(DType::BFloat16)});
  for (std::size_t i = 0; i < operands.size(); ++i) {
    auto& [tensor, role] = problem.operands.push_back({});
    role = read_operand(named_operand(epilogue, i, operands[i]), out, tensor);
  }
  return problem;
}

void describe_output(const gemm::Epilogue& epilogue, GemmProblem& problem,
                     const Argument& argument) {
  const NamedArgument named{epilogue.name(), "out", argument};
  TensorArg out = to_matrices(named);
  if (out.rank != problem.out().rank || !std::ranges::equal(out.sizes, problem.out().sizes))
    named.refuse_value(cat("the shape ", shape_text(problem.out())),
                       "Pass such an array, or leave out `out`.");
  if (named.array().read_only())
    named.refuse_value("a writable array", "Pass one, or leave out `out`.");
  const int axis = dense_axis(named, out, kColumn);
  if (overlaps_itself(out))
    named.refuse_value("an array whose items do not overlap", "Pass a new array.");
  const auto refuse_overlap = [&](std::string_view input, std::string_view more) {
    named.refuse_value(
        cat("memory apart from that of ", input),
        cat("It would be overwritten while it is still being read. Pass another array", more, '.'));
  };
  for (int i = 0; i <= problem.weights(); ++i) {
    const Matrix& matrix = problem.matrices[i];
    if (may_overlap(out, matrix.values))
      refuse_overlap(i == 0 ? "a" : problem.weights() == 1 ? "b" : cat('b', i), "");
    if (matrix.scales && may_overlap(out, *matrix.scales)) refuse_overlap("the scales", "");
  }
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const auto& [operand, role] = problem.operands[i];
    if (role != Role::Number && may_overlap(out, operand) && !is_same_view(out, operand))
      refuse_overlap(named_operand(epilogue, i, argument).name, ", or exactly that operand");
  }
  normalize_strides(out, axis);
  problem.outputs[0] = out;
}

void assume_output(const gemm::Epilogue& epilogue, GemmProblem& problem, const gemm::Output& out) {
  if (const auto* example = std::get_if<Argument>(&out)) {
    describe_output(epilogue, problem, *example);
    return;
  }
  const DType dtype = std::get<DType>(out);
  if (!is_gemm_dtype(dtype)) {
    throw ArgumentTypeError(
        cat(epilogue.name(), ", out_dtype: expected ", kDtypes, ", got ", name_of(dtype), '.'));
  }
  TensorArg& output = problem.outputs[0];
  output.dtype = static_cast<unsigned char>(dtype);
  output.strides[kBatch] = problem.m() * problem.n();
  output.strides[kRow] = problem.n();
  output.strides[kColumn] = 1;
}

gemm::Result result_of(const GemmProblem& problem) {
  const auto sizes = std::span(problem.out().sizes).last(problem.out().rank);
  return {{sizes.begin(), sizes.end()}, dtype_of(problem.out())};
}

}  // namespace kernlet::detail
