#include "gemm/pack.h"

#include "gemm/epilogue_source.h"
#include "gemm/helper_kernel.h"
#include "gemm/packed/layout.h"

namespace kernlet::detail {
namespace {

/// Only equal dtypes need no conversion, and scales never come with those.
const Kernel& pack_kernel(DType from, DType to) {
  if (from == to)
    from = to = size_of(to) == 1 ? DType::Uint8 : size_of(to) == 2 ? DType::Uint16 : DType::Uint32;
  return helper_kernel("pack.cuh", cat("pack_matrix<", item_type(from), ", ", item_type(to), ", ",
                                       bool_text(from != to), '>'));
}

constexpr int kPieceBytes = 16;

bool is_in_pieces(const TensorArg& tensor) {
  return tensor.strides[kColumn] == 1 && alignment_of(tensor, kColumn) >= kPieceBytes;
}

TensorArg in_pieces(TensorArg tensor) {
  const auto items = kPieceBytes / size_of(dtype_of(tensor));
  tensor.sizes[kColumn] /= items;
  tensor.strides[kBatch] /= items;
  tensor.strides[kRow] /= items;
  return tensor;
}

void copy_rows(KernletMatrix from, TensorArg to, const LaunchContext& context) {
  from.values = in_pieces(from.values);
  to = in_pieces(to);
  constexpr int kPerLane = 4;
  const std::int64_t warps =
      to.sizes[kBatch] * to.sizes[kRow] * cdiv(to.sizes[kColumn], 32 * kPerLane);
  context.launch(helper_kernel("pack.cuh", cat("copy_rows<uint4, ", kPerLane, '>')), cdiv(warps, 8),
                 256, {Argument::by_value(from), Argument::by_value(to)});
}

}  // namespace

void pack(const KernletMatrix& from, const TensorArg& to, const LaunchContext& context,
          const void* order) {
  if (is_empty(to)) return;
  if (from.gather.data && !order && dtype_of(from.values) == dtype_of(to) &&
      is_in_pieces(from.values) && is_in_pieces(to))
    return copy_rows(from, to, context);
  context.launch(pack_kernel(dtype_of(from.values), dtype_of(to)),
                 to.sizes[kBatch] * cdiv(to.sizes[kRow], 64) * cdiv(to.sizes[kColumn], 64), 256,
                 {Argument::by_value(from), Pointer(order), Argument::by_value(to)});
}

}  // namespace kernlet::detail
