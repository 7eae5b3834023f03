#pragma once

#include "gemm/site.h"
#include "gemm/variants.h"

namespace kernlet::detail {

/// An ordinary kernlet kernel, for the CPU and any GPU.
class PortableEngine {
 public:
  /// Gives the kernel if the site only compiles.
  std::shared_ptr<const CompiledKernel> run(const gemm::Epilogue& epilogue, const Problem& problem,
                                            const Site& site);

 private:
  MadeOnce<VariantKey, Kernel> kernels_;
};

}  // namespace kernlet::detail
