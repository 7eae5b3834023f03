// CUTLASS's block-scaled NVFP4 kernel for Blackwell. Its operands are A's scales, B's, and alpha.
#pragma once

#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL 1

// clang-format off
#include <kernlet/gemm/abi.h>
#include <cutlass/cutlass.h>
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// clang-format on

#if defined(__CUDA_ARCH__) && !defined(CUTE_ARCH_TCGEN05_MXF4NVF4_MMA_ENABLED)
#error "This CUTLASS has no NVFP4 instructions for this target. Upgrade it, or use another engine."
#endif

namespace kernlet::gemm {

template <class Out>
struct Sm100Nvfp4 {
  using Input = cutlass::nv_float4_t<cutlass::float_e2m1_t>;
  using Tile = cute::Shape<cute::_128, cute::_128, cute::_256>;
  using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
  using Rows = cutlass::layout::RowMajor;
  using Class = cutlass::arch::OpClassBlockScaledTensorOp;
  static constexpr int kClusterM = 1;
  static constexpr int kClusterN = 1;
  static constexpr bool kProgrammatic = false;
  static constexpr int kOutAlignment = 16 / sizeof(Out);

  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm100, Class, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
      float, float, void, Rows, kOutAlignment, Out, Rows, kOutAlignment,
      cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm100, Class, Input, Rows, 32, Input, cutlass::layout::ColumnMajor, 32, float,
      Tile, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using Kernel =
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;

  // The sizes and strides of A and B count bytes, each of two values.
  static typename Kernel::Arguments arguments(const KernletGemmCall& call) {
    using Scales = typename Mainloop::Sm1xxBlkScaledConfig;
    const TensorArg& alpha = call.operands[2];
    typename Kernel::Arguments result{};
    result.mode = cutlass::gemm::GemmUniversalMode::kGemm;
    result.problem_shape = {int(call.a.sizes[1]), int(call.b.sizes[2]), int(2 * call.a.sizes[2]),
                            1};
    auto& mainloop = result.mainloop;
    mainloop.ptr_A = static_cast<decltype(mainloop.ptr_A)>(call.a.data);
    mainloop.ptr_B = static_cast<decltype(mainloop.ptr_B)>(call.b.data);
    mainloop.dA = {int64_t{2 * call.a.strides[1]}, cute::_1{}, int64_t{0}};
    mainloop.dB = {int64_t{2 * call.b.strides[2]}, cute::_1{}, int64_t{0}};
    mainloop.ptr_SFA = static_cast<decltype(mainloop.ptr_SFA)>(call.operands[0].data);
    mainloop.ptr_SFB = static_cast<decltype(mainloop.ptr_SFB)>(call.operands[1].data);
    mainloop.layout_SFA = Scales::tile_atom_to_shape_SFA(result.problem_shape);
    mainloop.layout_SFB = Scales::tile_atom_to_shape_SFB(result.problem_shape);
    result.epilogue.thread.alpha = alpha.value;
    result.epilogue.thread.alpha_ptr = static_cast<const float*>(alpha.data);
    result.epilogue.ptr_D = static_cast<Out*>(call.out.data);
    result.epilogue.dD = {int64_t{call.out.strides[1]}, cute::_1{}, int64_t{0}};
    result.hw_info.sm_count = call.multiprocessors;
    return result;
  }
};

}  // namespace kernlet::gemm
