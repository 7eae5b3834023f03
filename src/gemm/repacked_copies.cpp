#include "gemm/repacked_copies.h"

#include "gemm/pack.h"
#include "gemm/packed/conversions.h"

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
    if (from.is_packed()) {
      unpack(from, to, copy.follows_b, context);
      continue;
    }
    // A's gather stays with the copy, which is then no larger than A.
    if (copy.index == 0) from.gather = {};
    if (!copy.k_major) {
      from.values = transposed(from.values);
      if (from.scales) from.scales = transposed(*from.scales);
    }
    const void* order = nullptr;
    if (copy.follows_b && !context.only_compiles()) {
      const KernletPackedMatrix b = to_packed_matrix(problem.b());
      order = b.scales + b.order_offset;
    }
    pack(to_kernel_matrix(from), copy.k_major ? to : transposed(to), context, order);
  }
}

}  // namespace kernlet::detail
