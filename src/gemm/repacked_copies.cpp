#include "gemm/repacked_copies.h"

#include "base/once_map.h"
#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/quantize/nvfp4.h"

namespace kernlet::detail {
namespace {

const Kernel& pack_kernel(DType from, DType to) {
  static auto& kernels = *new OnceMap<std::pair<DType, DType>, Kernel>;
  // A plain copy moves bits.
  if (from == to)
    from = to = size_of(to) == 1 ? DType::Uint8 : size_of(to) == 2 ? DType::Uint16 : DType::Uint32;
  return kernels.get({from, to}, [&] {
    return Kernel("#include <kernlet/gemm/pack.cuh>",
                  cat("kernlet::gemm::pack<", cpp_type(from), ", ", cpp_type(to), '>'));
  });
}

void pack(const TensorArg& from, const TensorArg& to, const LaunchContext& context) {
  context.launch(pack_kernel(dtype_of(from), dtype_of(to)),
                 to.sizes[kBatch] * cdiv(to.sizes[kRow], 64) * cdiv(to.sizes[kColumn], 64), 256,
                 {Argument::by_value(from), Argument::by_value(to)});
}

}  // namespace

RepackedCopies::RepackedCopies(const GemmProblem& problem, const Repacking& repacking,
                               const LaunchContext& context)
    : problem_(repacked(problem, repacking)) {
  for (const RepackedMatrix& copy : repacking) {
    const Matrix& from = problem.matrices[copy.index];
    TensorArg& to = problem_.matrices[copy.index].values;
    memory_[copy.index] = context.workspace(to.sizes[kBatch] * to.sizes[kRow] * to.strides[kRow] *
                                            size_of(dtype_of(to)));
    to.data = memory_[copy.index].get();
    if (from.scales) {
      dequantize_nvfp4(from.values, *from.scales, to, context);
    } else {
      pack(from.values, to, context);
    }
  }
}

}  // namespace kernlet::detail
