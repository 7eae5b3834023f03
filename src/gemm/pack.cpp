#include "gemm/pack.h"

#include "base/text.h"
#include "compile/type_names.h"
#include "gemm/variants.h"

namespace kernlet::detail {
namespace {

const Kernel& pack_kernel(DType from, DType to) {
  static auto& kernels = *new MadeOnce<std::pair<DType, DType>, Kernel>;
  // A plain copy moves bits.
  if (from == to)
    from = to = size_of(to) == 1 ? DType::Uint8 : size_of(to) == 2 ? DType::Uint16 : DType::Uint32;
  return kernels.get({from, to}, [&] {
    return Kernel("#include <kernlet/gemm/pack.cuh>",
                  cat("kernlet::gemm::pack<", cpp_type(from), ", ", cpp_type(to), '>'));
  });
}

/// (batch, rows, K), with rows that start on cache lines.
TensorArg copy_of(const TensorArg& original, DType dtype, std::int64_t k) {
  const std::int64_t batch = original.strides[kBatch] == 0 ? 1 : original.sizes[kBatch];
  const std::int64_t rows = original.sizes[kRow];
  const std::int64_t unit = (k > 256 ? 128 : 16) / size_of(dtype);
  const std::int64_t pitch = cdiv(k, unit) * unit;
  return {nullptr,
          {batch, rows, k},
          {batch > 1 ? rows * pitch : 0, pitch, 1},
          original.rank,
          static_cast<unsigned char>(dtype),
          0};
}

}  // namespace

bool is_aligned(const TensorArg& tensor, int axis, int alignment) {
  const std::int64_t items =
      tensor.sizes[axis] | tensor.strides[kBatch] | tensor.strides[kRow + kColumn - axis];
  const std::int64_t bytes =
      reinterpret_cast<std::int64_t>(tensor.data) | items * size_of(dtype_of(tensor));
  return items >= 0 && (bytes & (alignment - 1)) == 0;
}

Packer::Packer(Problem& problem, const Demands& demands)
    : problem_(problem), originals_{problem.a, transposed(problem.b)} {
  const auto falls_short = [&](const TensorArg& tensor, bool along_k) {
    return demands.widen || (demands.only_along_k && !along_k) ||
           !is_aligned(tensor, along_k ? kColumn : kRow, demands.alignment);
  };
  needed_ = {falls_short(originals_[0], problem.a_along_k),
             falls_short(originals_[1], problem.b_along_k)};
  if (problem.weights == 2) {
    originals_[2] = transposed(problem.b2);
    // One kernel reads both, so they need one layout.
    needed_[1] |= !is_dense_along(originals_[2], problem.b_along_k ? kColumn : kRow) ||
                  falls_short(originals_[2], problem.b_along_k);
  }
  if (!needed_[0] && !needed_[1]) return;

  const auto dtype_for = [&](const TensorArg& tensor) {
    return demands.widen ? DType::Float16 : dtype_of(tensor);
  };
  const std::int64_t unit = demands.alignment / size_of(dtype_for(problem.a));
  const std::int64_t k = cdiv(problem.k(), unit) * unit;
  if (k != problem.k()) needed_ = {true, true};
  needed_[2] = needed_[1] && problem.weights == 2;
  if (needed_[0]) problem.a = copy_of(originals_[0], dtype_for(problem.a), k);
  if (needed_[1]) problem.b = transposed(copy_of(originals_[1], dtype_for(problem.b), k));
  if (needed_[2]) problem.b2 = transposed(copy_of(originals_[2], dtype_for(problem.b2), k));
  problem.a_along_k |= needed_[0];
  problem.b_along_k |= needed_[1];
}

void Packer::copy(const Site& site) {
  for (std::size_t i = 0; i < needed_.size(); ++i) {
    if (!needed_[i]) continue;
    TensorArg& operand = i == 0 ? problem_.a : i == 1 ? problem_.b : problem_.b2;
    TensorArg to = i == 0 ? operand : transposed(operand);
    const std::int64_t bytes =
        to.sizes[kBatch] * to.sizes[kRow] * to.strides[kRow] * size_of(dtype_of(to));
    memory_[i] = site.scratch(bytes);
    operand.data = to.data = memory_[i].get();
    site.run(pack_kernel(dtype_of(originals_[i]), dtype_of(to)),
             to.sizes[kBatch] * cdiv(to.sizes[kRow], 64) * cdiv(to.sizes[kColumn], 64), 256,
             {Argument::by_value(originals_[i]), Argument::by_value(to)});
  }
}

}  // namespace kernlet::detail
