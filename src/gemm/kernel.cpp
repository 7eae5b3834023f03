#include "gemm/kernel.h"

#include "gemm/ampere/kernel.h"
#include "gemm/cutlass/kernel.h"
#include "gemm/hopper/kernel.h"
#include "gemm/portable/kernel.h"

namespace kernlet::detail {

KernelKey::KernelKey(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu)
    : family(plan.family), tile(plan.tiling.tile), types(oriented(tile, problem)), arch(gpu.arch) {
  // Only that target has Hopper's instructions, and it runs on the same GPUs.
  if (gpu.capability == 90 && family != KernelFamily::Portable) arch = "sm_90a";
  if (family == KernelFamily::Ampere) stages = plan.stages;
  if (family != KernelFamily::CutlassSm90) return;
  cluster_m = plan.tiling.cluster_m;
  cluster_n = plan.tiling.cluster_n;
}

const GpuExecutable& GemmKernel::executable_on(Device gpu, std::size_t parameter_count) const {
  return *executables_.get(gpu.index(), [&] {
    return std::make_unique<const GpuExecutable>(*compiled_, parameter_count, gpu,
                                                 /*may_launch_plainly=*/true);
  });
}

std::unique_ptr<const GemmKernel> compile_kernel(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key) {
  switch (key.family) {
    case KernelFamily::Portable:
      return compile_portable(epilogue, key);
    case KernelFamily::Hopper:
      return compile_hopper(epilogue, key);
    case KernelFamily::Ampere:
      return compile_ampere(epilogue, key);
    default:
      return compile_cutlass(epilogue, key);
  }
}

}  // namespace kernlet::detail
