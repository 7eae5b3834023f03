#include "gemm/repacked_copies.h"

#include "gemm/pack.h"
#include "gemm/quantize/nvfp4.h"

namespace kernlet::detail {

RepackedCopies::RepackedCopies(const GemmProblem& problem, const Repacking& repacking,
                               const LaunchContext& context)
    : problem_(repacked(problem, repacking)) {
  for (const RepackedMatrix& copy : repacking) {
    Matrix from = problem.matrices[copy.index];
    TensorArg& to = problem_.matrices[copy.index].values;
    const int outer = copy.k_major ? kRow : kColumn;
    memory_[copy.index] = context.workspace(to.sizes[kBatch] * to.sizes[outer] * to.strides[outer] *
                                            size_of(dtype_of(to)));
    to.data = memory_[copy.index].get();
    if (from.scales && from.is_nvfp4()) {
      dequantize_nvfp4(from.values, from.scales->tensor, to, context);
      continue;
    }
    // A's gather stays with the copy, which is then no larger than A.
    if (copy.index == 0) from.gather = {};
    if (!copy.k_major) {
      from.values = transposed(from.values);
      if (from.scales) from.scales = transposed(*from.scales);
    }
    pack(to_kernel_matrix(from), copy.k_major ? to : transposed(to), context);
  }
}

}  // namespace kernlet::detail
