#include "gemm/problem/tensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>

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

struct Span {
  std::int64_t start;
  std::int64_t length;
};

/// The bytes that the axes with strides under `limit` reach.
inline Span span_of(const TensorArg& tensor, std::int64_t limit) {
  const std::int64_t item = size_of(dtype_of(tensor));
  Span span{reinterpret_cast<std::int64_t>(tensor.data), item};
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(tensor.strides[axis]) * item >= limit) continue;
    const std::int64_t reach = (tensor.sizes[axis] - 1) * tensor.strides[axis] * item;
    span.start += std::min<std::int64_t>(reach, 0);
    span.length += std::abs(reach);
  }
  return span;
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

TensorArg to_tensor(const NamedArgument& named) {
  const ArrayView& array = named.array();
  const std::uint32_t item = array.item_size();
  const int shift = std::countr_zero(item);
  TensorArg tensor{array.data(),
                   {1, 1, 1},
                   {},
                   static_cast<unsigned char>(array.rank()),
                   static_cast<unsigned char>(array.dtype()),
                   0};
  std::int64_t offsets = reinterpret_cast<std::int64_t>(array.data());
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int place = axis + 3 - array.rank();
    tensor.sizes[place] = array.shape()[axis];
    if (array.shape()[axis] == 1) continue;
    tensor.strides[place] = array.byte_strides()[axis] >> shift;
    offsets |= array.byte_strides()[axis];
  }
  if ((offsets & (item - 1)) != 0 && array.count() > 0)
    named.refuse_value(cat("items aligned to ", item, " bytes"), "Copy it to a new array.");
  return tensor;
}

bool overlaps_itself(const TensorArg& tensor) {
  if (tensor.sizes[kBatch] == 1 && is_dense_along(tensor, kColumn)) return false;
  std::array<int, 3> axes = {0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return std::abs(tensor.strides[axis]); });
  std::int64_t reach = 0;
  for (const int axis : axes) {
    if (tensor.sizes[axis] > 1 && std::abs(tensor.strides[axis]) <= reach) return !is_empty(tensor);
    reach += (tensor.sizes[axis] - 1) * std::abs(tensor.strides[axis]);
  }
  return false;
}

bool may_overlap(const TensorArg& first, const TensorArg& second) {
  if (is_empty(first) || is_empty(second)) return false;
  const Span one = span_of(first, INT64_MAX);
  const Span two = span_of(second, INT64_MAX);
  if (one.start >= two.start + two.length || two.start >= one.start + one.length) return false;

  // Slices of one array can interleave. They are apart if they take different parts of a period
  // that all their larger strides are multiples of.
  for (const long long stride : first.strides) {
    const std::int64_t limit = std::abs(stride) * size_of(dtype_of(first));
    std::int64_t period = 0;
    for (const TensorArg* tensor : {&first, &second}) {
      for (int axis = 0; axis < 3; ++axis) {
        const std::int64_t bytes = std::abs(tensor->strides[axis]) * size_of(dtype_of(*tensor));
        if (bytes >= limit && tensor->sizes[axis] > 1) period = std::gcd(period, bytes);
      }
    }
    if (period == 0) continue;
    const Span a = span_of(first, limit);
    const Span b = span_of(second, limit);
    const std::int64_t gap = ((b.start - a.start) % period + period) % period;
    if (gap >= a.length && gap + b.length <= period) return false;
  }
  return true;
}

}  // namespace kernlet::detail
