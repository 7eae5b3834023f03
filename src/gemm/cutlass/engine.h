#pragma once

#include "gemm/cutlass/libraries.h"

namespace kernlet::detail {

/// CUTLASS's kernels, with kernlet's epilogue.
class CutlassEngine {
 public:
  /// For K above 0. Gives the kernel; or, if the engine was not asked for by name and is not
  /// installed, null and a warning.
  std::shared_ptr<const CompiledKernel> run(const gemm::Epilogue& epilogue, Problem problem,
                                            const gemm::Options& options, const Site& site);

 private:
  Libraries libraries_;
};

/// "cutlass::half_t".
std::string_view cutlass_type(DType dtype);

}  // namespace kernlet::detail
