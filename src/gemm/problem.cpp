#include "gemm/problem.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kDtypes = "float16, bfloat16, float32, float8_e4m3fn or float8_e5m2";
constexpr std::int64_t kLongestK = (std::int64_t{1} << 31) - 1024;

bool is_product_dtype(DType dtype) { return is_real_float(dtype) && dtype != DType::Float64; }

std::string shape_text(const TensorArg& tensor) {
  return cat('(', join(std::span(tensor.sizes).last(tensor.rank), ", "), ')');
}

/// The axis that it is dense along, with `preferred` if both will do.
int dense_axis(const Subject& subject, const TensorArg& tensor, int preferred) {
  for (const int axis : {preferred, kRow + kColumn - preferred}) {
    if (is_dense_along(tensor, axis)) return axis;
  }
  subject.refuse_value(
      "a row-major or column-major matrix",
      cat("Its rows are ", tensor.strides[kRow], " items apart and its columns ",
          tensor.strides[kColumn],
          ". Make it contiguous, as x.contiguous() or numpy.ascontiguousarray(x) does."));
}

TensorArg to_matrix(const Subject& subject) {
  const ArrayView& array = subject.array();
  if (array.rank() != 2 && array.rank() != 3) {
    subject.refuse_type("a matrix or a batch of them, with 2 or 3 axes",
                        array.rank() < 2 ? "Add an axis, as x[None, :] or x[:, None] does."
                                         : "Reshape it to merge the leading axes.");
  }
  if (!is_product_dtype(array.dtype())) subject.refuse_type(kDtypes, "Convert it to one of them.");
  return to_tensor(subject);
}

Subject operand_subject(const gemm::Epilogue& epilogue, std::size_t index,
                        const Argument& argument) {
  const std::string& name = epilogue.operands()[index];
  return {epilogue.name(), name.empty() ? std::string_view("an operand") : name, argument};
}

Role read_operand(const Subject& subject, const TensorArg& out, TensorArg& operand) {
  const Argument& argument = subject.argument;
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
    subject.refuse_type("a real number or an array",
                        "Pass one of those; each item is read as a float32.");
  const ArrayView& array = subject.array();
  if (!is_integral(array.dtype()) && !is_real_float(array.dtype()))
    subject.refuse_type("an array of real numbers", "Convert it to float32.");

  bool fits = array.rank() <= out.rank;
  if (fits) operand = to_tensor(subject);
  for (int axis = 0; fits && axis < 3; ++axis)
    fits = operand.sizes[axis] == 1 || operand.sizes[axis] == out.sizes[axis];
  if (!fits) {
    subject.refuse_value(
        cat("a shape that broadcasts to ", shape_text(out)),
        cat("Give one value for each column the shape (", out.sizes[kColumn],
            ",), and one for each row (", out.sizes[kRow], ", 1), as x[:, None] does."));
  }
  if (operand.sizes[kColumn] == 1) return Role::PerRow;
  return array.rank() == 1 ? Role::PerColumn : Role::PerItem;
}

void add_weights(Problem& problem, const Subject& subject) {
  const TensorArg& b = problem.b;
  problem.weights = 2;
  problem.b2 = to_matrix(subject);
  if (problem.b2.dtype != b.dtype)
    subject.refuse_type(cat(name_of(dtype_of(b)), ", as b1 is"),
                        "Convert one of them; nothing is cast silently.");
  if (problem.b2.rank != b.rank || !std::ranges::equal(problem.b2.sizes, b.sizes))
    subject.refuse_value(cat("the shape of b1, ", shape_text(b)),
                         "For weights stored as (N, K), pass w.T.");
  settle_strides(problem.b2, dense_axis(subject, problem.b2, problem.b_along_k ? kRow : kColumn));
}

bool is_same_view(const TensorArg& first, const TensorArg& second) {
  return first.data == second.data && size_of(dtype_of(first)) == size_of(dtype_of(second)) &&
         std::ranges::equal(first.sizes, second.sizes) &&
         std::ranges::equal(first.strides, second.strides);
}

}  // namespace

Problem check_inputs(const gemm::Epilogue& epilogue, Arguments inputs) {
  const std::string& name = epilogue.name();
  const bool two = epilogue.weights() == 2;
  if (inputs.size() != 1 + epilogue.weights() + epilogue.operands().size()) {
    throw ArgumentTypeError(cat(name, " takes a, ", two ? "b1, b2" : "b", " and ",
                                counted(epilogue.operands().size(), "operand"), ", got ",
                                counted(inputs.size(), "argument"), " in all."));
  }
  const Subject first{name, "a", inputs[0]};
  const Subject second{name, two ? "b1" : "b", inputs[1]};
  const TensorArg a = to_matrix(first);
  const TensorArg b = to_matrix(second);
  const bool both_fp8 = size_of(dtype_of(a)) == 1 && size_of(dtype_of(b)) == 1;
  if (a.dtype != b.dtype && !both_fp8)
    second.refuse_type(cat(name_of(dtype_of(a)), ", as a is"),
                       "Convert one of them; nothing is cast silently.");
  if (b.sizes[kRow] != a.sizes[kColumn]) {
    second.refuse_value(
        cat(counted(a.sizes[kColumn], "row"), ", since a has shape ", shape_text(a)),
        "The product is (M, K) by (K, N). For weights stored as (N, K), pass w.T.");
  }
  if (a.sizes[kBatch] != b.sizes[kBatch] && a.sizes[kBatch] != 1 && b.sizes[kBatch] != 1)
    second.refuse_value(cat("a batch of ", a.sizes[kBatch], " or of 1"), "Make the batches agree.");
  if (a.sizes[kColumn] > kLongestK)
    first.refuse_value(cat("at most ", kLongestK, " columns"), "Split the product along K.");
  dense_axis(first, a, kColumn);
  dense_axis(second, b, kRow);
  Problem problem = check_operands(epilogue, a, b, inputs.subspan(1 + epilogue.weights()));
  if (two) add_weights(problem, {name, "b2", inputs[2]});
  return problem;
}

Problem check_operands(const gemm::Epilogue& epilogue, const TensorArg& a, const TensorArg& b,
                       Arguments operands) {
  Problem problem;
  problem.a = a;
  problem.b = b;
  problem.a_along_k = is_dense_along(a, kColumn);
  problem.b_along_k = is_dense_along(b, kRow);
  settle_strides(problem.a, problem.a_along_k ? kColumn : kRow);
  settle_strides(problem.b, problem.b_along_k ? kRow : kColumn);
  problem.out = {
      .sizes = {a.sizes[kBatch] == 1 ? b.sizes[kBatch] : a.sizes[kBatch], a.sizes[kRow],
                b.sizes[kColumn]},
      .rank = std::max(a.rank, b.rank),
      .dtype = size_of(dtype_of(a)) > 1 ? a.dtype : static_cast<unsigned char>(DType::BFloat16)};
  problem.operand_count = operands.size();
  for (std::size_t i = 0; i < operands.size(); ++i)
    problem.roles[i] =
        read_operand(operand_subject(epilogue, i, operands[i]), problem.out, problem.operands[i]);
  return problem;
}

void check_output(const gemm::Epilogue& epilogue, Problem& problem, const Argument& argument) {
  const Subject subject{epilogue.name(), "out", argument};
  TensorArg out = to_matrix(subject);
  if (out.rank != problem.out.rank || !std::ranges::equal(out.sizes, problem.out.sizes))
    subject.refuse_value(cat("the shape ", shape_text(problem.out)),
                         "Pass such an array, or leave out `out`.");
  if (subject.array().read_only())
    subject.refuse_value("a writable array", "Pass one, or leave out `out`.");
  const int axis = dense_axis(subject, out, kColumn);
  if (overlaps_itself(out))
    subject.refuse_value("an array whose items do not overlap", "Pass a new array.");
  const auto refuse_overlap = [&](std::string_view input, std::string_view more) {
    subject.refuse_value(
        cat("memory apart from that of ", input),
        cat("It would be overwritten while it is still being read. Pass another array", more, '.'));
  };
  if (may_overlap(out, problem.a)) refuse_overlap("a", "");
  if (may_overlap(out, problem.b)) refuse_overlap(problem.weights == 2 ? "b1" : "b", "");
  if (problem.weights == 2 && may_overlap(out, problem.b2)) refuse_overlap("b2", "");
  for (std::size_t i = 0; i < problem.operand_count; ++i) {
    const TensorArg& operand = problem.operands[i];
    if (problem.roles[i] != Role::Number && may_overlap(out, operand) &&
        !is_same_view(out, operand))
      refuse_overlap(operand_subject(epilogue, i, argument).name, ", or exactly that operand");
  }
  settle_strides(out, axis);
  problem.out = out;
}

void assume_output(const gemm::Epilogue& epilogue, Problem& problem, const gemm::Output& out) {
  if (const auto* example = std::get_if<Argument>(&out)) {
    check_output(epilogue, problem, *example);
    return;
  }
  const DType dtype = std::get<DType>(out);
  if (!is_product_dtype(dtype)) {
    throw ArgumentTypeError(
        cat(epilogue.name(), ", out_dtype: expected ", kDtypes, ", got ", name_of(dtype), '.'));
  }
  problem.out.dtype = static_cast<unsigned char>(dtype);
  problem.out.strides[kBatch] = problem.m() * problem.n();
  problem.out.strides[kRow] = problem.n();
  problem.out.strides[kColumn] = 1;
}

gemm::Result result_of(const Problem& problem) {
  const auto sizes = std::span(problem.out.sizes).last(problem.out.rank);
  return {{sizes.begin(), sizes.end()}, dtype_of(problem.out)};
}

void fold_batch(Problem& problem) {
  if (problem.batch() == 1 || problem.b.strides[kBatch] != 0 || !problem.a_along_k) return;
  if (problem.weights == 2 && problem.b2.strides[kBatch] != 0) return;
  Problem folded = problem;
  const std::int64_t rows = problem.m();
  bool possible = true;
  const auto fold = [&](TensorArg& tensor) {
    if (rows == 1) tensor.strides[kRow] = tensor.strides[kBatch];
    possible &= tensor.strides[kBatch] == rows * tensor.strides[kRow];
    tensor.sizes[kRow] = problem.batch() * rows;
    tensor.sizes[kBatch] = 1;
    tensor.strides[kBatch] = 0;
  };
  folded.b.sizes[kBatch] = folded.b2.sizes[kBatch] = 1;
  fold(folded.a);
  fold(folded.out);
  std::ranges::for_each(folded.all_operands(), fold);
  if (possible && is_dense_along(folded.a, kColumn) && is_dense_along(folded.out, kColumn))
    problem = folded;
}

Problem transposed(Problem problem) {
  problem.a = transposed(std::exchange(problem.b, transposed(problem.a)));
  std::swap(problem.a_along_k, problem.b_along_k);
  problem.out = transposed(problem.out);
  for (std::size_t i = 0; i < problem.operand_count; ++i) {
    problem.operands[i] = transposed(problem.operands[i]);
    Role& role = problem.roles[i];
    role = role == Role::PerRow ? Role::PerColumn : role == Role::PerColumn ? Role::PerRow : role;
  }
  return problem;
}

Problem slice(Problem problem, int axis, std::int64_t first, std::int64_t count) {
  const auto cut = [&](TensorArg& tensor) {
    tensor.data =
        static_cast<char*>(tensor.data) + first * tensor.strides[axis] * size_of(dtype_of(tensor));
    if (tensor.sizes[axis] > 1) tensor.sizes[axis] = count;
  };
  cut(problem.out);
  if (axis != kColumn) cut(problem.a);
  if (axis != kRow) cut(problem.b);
  if (axis != kRow && problem.weights == 2) cut(problem.b2);
  std::ranges::for_each(problem.all_operands(), cut);
  return problem;
}

}  // namespace kernlet::detail
