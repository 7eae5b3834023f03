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

}  // namespace

void pack(const KernletMatrix& from, const TensorArg& to, const LaunchContext& context,
          const void* order) {
  if (is_empty(to)) return;
  context.launch(pack_kernel(dtype_of(from.values), dtype_of(to)),
                 to.sizes[kBatch] * cdiv(to.sizes[kRow], 64) * cdiv(to.sizes[kColumn], 64), 256,
                 {Argument::by_value(from), Pointer(order), Argument::by_value(to)});
}

}  // namespace kernlet::detail
