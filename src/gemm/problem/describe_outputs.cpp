#include <algorithm>

#include "base/overlap.h"
#include "base/text.h"
#include "gemm/problem/describe.h"
#include "gemm/quantize/formats.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr gemm::Format kResultFormat = gemm::Format::Fp8Group;

constexpr std::string_view kRounding =
    "For an integer dtype the result must be a whole number, as gemm.round or gemm.cast makes it.";

std::string_view out_name(std::size_t index, std::size_t count) {
  constexpr std::string_view kNames[] = {"out[0]", "out[1]", "out[2]", "out[3]",
                                         "out[4]", "out[5]", "out[6]", "out[7]"};
  return count == 1 || index >= std::size(kNames) ? "out" : kNames[index];
}

}  // namespace

MatrixAxes GemmCall::axes_of(const expr::Shape& shape) const {
  return {axes_.rows && (shape.keepdims || !has_rows(shape.reduced)),
          axes_.columns && (shape.keepdims || !has_columns(shape.reduced))};
}

bool GemmCall::is_per_group(const expr::Shape& shape) const {
  return problem_.groups_rows() && problem_.is_derived && has_rows(shape.reduced);
}

GemmCall::Shape GemmCall::sizes_of(const expr::Shape& shape) const {
  Shape sizes;
  if (is_per_group(shape)) sizes.push_back(problem_.groups.ends.size);
  for (const std::int64_t size : leading_.sizes()) sizes.push_back(size);
  const MatrixAxes axes = axes_of(shape);
  if (axes.rows) sizes.push_back(shape.rows(problem_.m()));
  if (axes.columns) sizes.push_back(shape.columns(problem_.n()));
  return sizes;
}

std::string GemmCall::shape_text(const expr::Shape& shape) const {
  const Shape sizes = sizes_of(shape);
  return cat('(', join(sizes, ", "), sizes.size() == 1 ? ",)" : ")");
}

void GemmCall::choose_outputs() {
  for (const auto& [shape, is_index, whole_if, is_quantized] : usage_.results) {
    const DType dtype = is_quantized         ? info_of(kResultFormat).dtype
                        : shape.is_reduced() ? DType::Float32
                        : is_index           ? DType::Int64
                                             : problem_.wide_dtype();
    const std::int64_t rows = shape.rows(problem_.m());
    const std::int64_t columns = shape.columns(problem_.n());
    GemmOutput& output = problem_.outputs.push_back(
        {row_major(is_per_group(shape) ? problem_.groups.ends.size : 1, rows, columns, dtype),
         shape});
    if (is_quantized)
      output.scales = row_major(1, rows, blocks_along(columns, kLogBlock), DType::Float32);
  }
}

std::vector<gemm::Result> GemmCall::results() const {
  std::vector<gemm::Result> all;
  all.reserve(problem_.outputs.size());
  for (const auto& [tensor, shape, scales] : problem_.outputs) {
    const Shape sizes = sizes_of(shape);
    all.push_back({{sizes.begin(), sizes.end()},
                   dtype_of(tensor),
                   scales ? std::optional(kResultFormat) : std::nullopt});
  }
  return all;
}

void GemmCall::check_count(std::size_t count) const {
  if (count == problem_.outputs.size()) return;
  throw ArgumentTypeError(cat(epilogue_.name(), " gives ",
                              counted(problem_.outputs.size(), "result"), ", and got ",
                              counted(count, "output"), ". Pass one for each."));
}

std::string_view GemmCall::expected_dtype(std::size_t index, DType dtype) const {
  if (usage_.results[index].is_quantized)
    return dtype == info_of(kResultFormat).dtype ? "" : "float8_e4m3fn, since it is quantised";
  const std::optional<std::uint64_t>& whole_if = usage_.results[index].whole_if;
  const bool is_whole = whole_if && (*whole_if & ~integers_) == 0;
  if (is_gemm_dtype(dtype) || (is_whole && is_integral(dtype))) return {};
  return is_whole ? "an integer dtype, bool, float16, bfloat16, float32 or FP8" : kGemmDtypes;
}

void GemmCall::claim_memory(const NamedArgument& out, const ArrayView& array, std::size_t index) {
  if (array.read_only()) out.refuse_value("a writable array", "Pass one, or leave out `out`.");
  if (overlaps_itself(array))
    out.refuse_value("an array whose items do not overlap", "Pass a new array.");
  const auto refuse = [&](std::string_view other, std::string_view remedy) {
    out.refuse_value(cat("memory apart from that of ", other), remedy);
  };
  const GemmOutput& output = problem_.outputs[index];
  for_each_array(inputs_, [&](std::size_t i, const Argument& input) {
    if (!may_overlap(array, *input.array())) return;
    // An item may be replaced by the thread that reads it, unless a later kernel does either.
    const bool may_replace = i >= first_operand_ && !output.shape.is_reduced() && !output.scales &&
                             !usage_.inputs[i - first_operand_ + epilogue_.weights()].meets_reduced;
    if (may_replace && is_same_view(array, *input.array())) return;
    refuse(named_input(i).name,
           cat("It would be overwritten while it is still being read. Pass another array",
               may_replace ? ", or exactly that operand." : "."));
  });
  for (const auto& [earlier, its_index] : written_) {
    if (may_overlap(array, *earlier))
      refuse(out_name(its_index, problem_.outputs.size()),
             "Pass a separate array for each result.");
  }
  written_.push_back({&array, index});
}

void GemmCall::set_output(std::size_t index, const Argument& argument) {
  const NamedArgument given{epilogue_.name(), out_name(index, problem_.outputs.size()), argument};
  auto& [tensor, shape, scales] = problem_.outputs[index];
  const Unwrapped out(given);
  if (scales && (out.format != kResultFormat || out.is_transposed || out.ends))
    given.refuse_type("a Quantized in fp8-group, as the result is",
                      "Pass one, or leave out `out`.");
  const NamedArgument named = scales ? out.values() : given;
  const ArrayView& array = named.array();
  if (const std::string_view expected = expected_dtype(index, array.dtype()); !expected.empty())
    named.refuse_type(expected, is_integral(array.dtype()) ? kRounding : "Pass one of those.");
  const MatrixAxes axes = axes_of(shape);
  tensor = to_tensor(named, axes);
  if (!std::ranges::equal(array.shape(), sizes_of(shape)))
    named.refuse_value(cat("the shape ", shape_text(shape)),
                       "Pass such an array, or leave out `out`.");
  if (is_per_group(shape)) take_batch_axis(tensor, array);
  if (!shape.is_reduced()) normalize_strides(tensor, dense_axis(named, tensor, kColumn));
  for_each_array({&argument, 1}, [&](std::size_t, const Argument& part) {
    claim_memory(named, *part.array(), index);
  });
  leading_.add(&array, axes.count());
  if (const std::optional<Scales> given_scales = out.scales()) {
    scales = given_scales->tensor;
    leading_.add(out.scales_array(), 2);
  }
  if (is_integral(array.dtype()) && !problem_.is_compound())
    problem_.compound_feature = "an integer result";
}

void GemmCall::set_outputs(Arguments outs) {
  check_count(outs.size());
  for (std::size_t i = 0; i < outs.size(); ++i) set_output(i, outs[i]);
}

void GemmCall::assume_outputs(std::span<const gemm::Output> outs) {
  check_count(outs.size());
  for (std::size_t i = 0; i < outs.size(); ++i) {
    if (const auto* example = std::get_if<Argument>(&outs[i])) {
      set_output(i, *example);
      continue;
    }
    const DType dtype = std::get<DType>(outs[i]);
    if (const std::string_view expected = expected_dtype(i, dtype); !expected.empty()) {
      throw ArgumentTypeError(cat(epilogue_.name(), ", out_dtype: expected ", expected, ", got ",
                                  name_of(dtype),
                                  is_integral(dtype) ? cat(".\n", kRounding) : "."));
    }
    TensorArg& tensor = problem_.outputs[i].tensor;
    tensor.dtype = static_cast<unsigned char>(dtype);
    leading_.add_contiguous(tensor.sizes[kRow] * tensor.sizes[kColumn]);
    if (const std::optional<TensorArg>& scales = problem_.outputs[i].scales)
      leading_.add_contiguous(scales->sizes[kRow] * scales->sizes[kColumn]);
    if (is_integral(dtype) && !problem_.is_compound())
      problem_.compound_feature = "an integer result";
  }
}

void GemmCall::for_each_problem(const std::function<void(const GemmProblem&)>& visit) {
  leading_.for_each_batch(problem_, false, [&](GemmProblem& problem) {
    fold_batch(problem);
    visit(problem);
  });
}

GemmProblem GemmCall::first_batch() {
  leading_.for_each_batch(problem_, true, [](GemmProblem&) {});
  return problem_;
}

GemmProblem GemmCall::first_problem() {
  GemmProblem problem = first_batch();
  fold_batch(problem);
  return problem;
}

}  // namespace kernlet::detail
