#pragma once

#include "gemm/cutlass/library.h"
#include "gemm/variants.h"

namespace kernlet::detail {

/// CUTLASS's kernels, with kernlet's epilogue.
class CutlassEngine {
 public:
  /// For K above 0. Gives the kernel; or, if the engine was not asked for by name and is not
  /// installed, null and a warning.
  std::shared_ptr<const CompiledKernel> run(const gemm::Epilogue& epilogue, Problem problem,
                                            const gemm::Options& options, const Site& site);

 private:
  MadeOnce<VariantKey, std::shared_ptr<const LibraryKernel>> libraries_;
  /// The kernels that could not be built, so that each call does not look for nvcc again.
  MadeOnce<VariantKey, bool> missing_;
};

/// "cutlass::half_t".
std::string_view cutlass_type(DType dtype);

}  // namespace kernlet::detail
