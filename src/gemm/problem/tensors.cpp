#include "gemm/problem/tensors.h"

#include <bit>

#include "base/text.h"
#include "jit/arguments/mismatch.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

std::string message(const NamedArgument& named, std::string_view expected,
                    std::string_view remedy) {
  return cat(named.function, ", ", named.name, ": expected ", expected, ", got ",
             named.argument.describe(), ".\n", remedy);
}

}  // namespace

void NamedArgument::refuse_type(std::string_view expected, std::string_view remedy) const {
  throw ArgumentTypeError(message(*this, expected, remedy));
}

void NamedArgument::refuse_value(std::string_view expected, std::string_view remedy) const {
  throw ArgumentValueError(message(*this, expected, remedy));
}

const ArrayView& NamedArgument::array() const {
  if (argument.kind() == Argument::Kind::Array) return *argument.array();
  if (argument.kind() == Argument::Kind::Refused && !argument.refusal().remedy.empty())
    refuse_object(cat(function, ", ", name), argument);
  refuse_type("an array", "Make one first, as numpy.asarray(x) does.");
}

TensorArg to_tensor(const NamedArgument& named, MatrixAxes axes) {
  const ArrayView& array = named.array();
  if (array.rank() > ArrayView::kMaxRank)
    named.refuse_type(cat("at most ", ArrayView::kMaxRank, " axes"),
                      "Reshape it to merge the leading axes.");
  const std::uint32_t item = array.item_size();
  TensorArg tensor{array.data(), {1, 1, 1}, {}, static_cast<unsigned char>(array.dtype()), 0};
  std::int64_t offsets = reinterpret_cast<std::int64_t>(array.data());
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.shape()[axis] == 1) continue;
    offsets |= array.byte_strides()[axis];
    const int from_end = array.rank() - 1 - axis;
    if (from_end >= axes.count()) continue;
    const int place = from_end == 0 && axes.columns ? kColumn : kRow;
    tensor.sizes[place] = array.shape()[axis];
    tensor.strides[place] = array.byte_strides()[axis] >> std::countr_zero(item);
  }
  if ((offsets & (item - 1)) != 0 && array.count() > 0)
    named.refuse_value(cat("items aligned to ", item, " bytes"), "Copy it to a new array.");
  return tensor;
}

int dense_axis(const NamedArgument& named, const TensorArg& tensor, int preferred) {
  for (const int axis : {preferred, kRow + kColumn - preferred}) {
    if (is_dense_along(tensor, axis) || named.array().count() == 0) return axis;
  }
  named.refuse_value(
      "a row-major or column-major matrix",
      cat("Its rows are ", tensor.strides[kRow], " items apart and its columns ",
          tensor.strides[kColumn],
          ". Make it contiguous, as x.contiguous() or numpy.ascontiguousarray(x) does."));
}

}  // namespace kernlet::detail
