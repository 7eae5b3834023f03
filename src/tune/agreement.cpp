#include "tune/agreement.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace kernlet::detail {
namespace {

/// About the square root of the spacing at 1, which leaves room for a sum in another order. It is 0
/// for what must be equal.
double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::Float64:
      return 1e-8;
    case DType::Float32:
      return 3e-4;
    case DType::Float16:
      return 1e-2;
    case DType::BFloat16:
      return 4e-2;
    default:
      return is_real_float(dtype) ? 0.25 : 0;
  }
}

/// That of the numbers in an item. A struct of several kinds counts as its bytes.
DType number_dtype(const ArrayView& array) {
  const DType dtype = array.dtype() == DType::Record ? array.field_dtype() : array.dtype();
  if (is_complex(dtype)) return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
  return is_number(dtype) ? dtype : DType::Uint8;
}

/// `first` and `second` are where the array's data is in each run's bytes.
std::string compare_items(const ArrayView& array, const char* first, const char* second) {
  const DType dtype = number_dtype(array);
  const std::size_t size = size_of(dtype);
  const auto for_each_difference = [&](const auto& visit) {
    for_each_run(array, [&](std::int64_t start, std::size_t bytes) {
      for (std::int64_t at = start; std::cmp_less(at - start, bytes);
           at += static_cast<std::int64_t>(size)) {
        if (std::memcmp(first + at, second + at, size) != 0)
          visit(at, Scalar::from_bytes(dtype, first + at), Scalar::from_bytes(dtype, second + at));
      }
    });
  };
  // Cancellation leaves a small item with the error of its larger neighbours. Those that are equal
  // in both runs may never have been written, so they set no scale.
  double scale = 0;
  double count = 0;
  for_each_difference([&](std::int64_t, const Scalar& a, const Scalar& b) {
    const double smaller = std::min(std::abs(a.to_double()), std::abs(b.to_double()));
    if (std::isfinite(smaller)) scale += (smaller - scale) / ++count;
  });
  std::string found;
  for_each_difference([&](std::int64_t at, const Scalar& a, const Scalar& b) {
    const double x = a.to_double();
    const double y = b.to_double();
    const double allowed = tolerance_of(dtype) * (std::min(std::abs(x), std::abs(y)) + scale);
    const bool agree =
        is_real_float(dtype) && (std::abs(x - y) <= allowed || (std::isnan(x) && std::isnan(y)));
    const bool are_opposite_infinities = std::isinf(x - y);
    if ((!agree || are_opposite_infinities) && found.empty())
      found = cat(a.to_string(), " and ", b.to_string(), " at item ", at / array.item_size());
  });
  return found;
}

}  // namespace

std::string first_difference(std::span<const ArrayGroup> groups, std::span<const std::string> first,
                             std::span<const std::string> second) {
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (first[i] == second[i]) continue;
    for (const ArrayUse& use : groups[i].arrays) {
      if (!use.is_written || use.argument->kind() != Argument::Kind::Array) continue;
      const std::size_t offset =
          reinterpret_cast<std::uintptr_t>(use.view().data()) - groups[i].range.begin;
      const std::string found = compare_items(use.view(), &first[i][offset], &second[i][offset]);
      if (!found.empty()) return cat("argument ", use.position + 1, " has ", found);
    }
  }
  return {};
}

}  // namespace kernlet::detail
