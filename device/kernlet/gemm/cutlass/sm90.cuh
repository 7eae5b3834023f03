// CUTLASS's Hopper kernels: TMA, WGMMA, warp specialisation and a persistent grid.
//
// The types are put together here because CUTLASS's builders include every architecture's kernels,
// which takes most of a compile.
#pragma once

#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL 1
#define CUTLASS_ENABLE_GDC_FOR_SM90 1

// clang-format off
#include <kernlet/gemm/cutlass/slicing_mainloop.cuh>
#include <cutlass/detail/layout.hpp>
#include <cutlass/gemm/collective/collective_mma_decl.hpp>
#include <cutlass/gemm/collective/sm90_mma_tma_gmma_ss_warpspecialized.hpp>
#include <cutlass/gemm/collective/sm90_mma_tma_gmma_ss_warpspecialized_fp8.hpp>
#include <cutlass/gemm/kernel/sm90_gemm_tma_warpspecialized_cooperative.hpp>
#include <cutlass/gemm/kernel/sm90_gemm_tma_warpspecialized_pingpong.hpp>
// clang-format on

namespace kernlet::gemm {

/// With `kPingPong`, two warpgroups take turns at whole tiles; otherwise they share each tile.
template <class Fused, class A, class B, bool kAKMajor, bool kBKMajor, int kM, int kN, int kK,
          int kBlocksM, int kBlocksN, bool kPingPong>
struct Sm90 {
  static constexpr int kClusterM = kBlocksM;
  static constexpr int kClusterN = kBlocksN;
  using Tile = cute::Shape<cute::Int<kM>, cute::Int<kN>, cute::Int<kK>>;
  using Cluster = cute::Shape<cute::Int<kClusterM>, cute::Int<kClusterN>, cute::_1>;
  using Schedule = cute::conditional_t<kPingPong, cutlass::gemm::KernelTmaWarpSpecializedPingpong,
                                       cutlass::gemm::KernelTmaWarpSpecializedCooperative>;
  static constexpr int kGroups = kPingPong ? 1 : 2;
  static constexpr bool kProgrammatic = true;

  template <class T>
  using Input = cute::conditional_t<cute::is_same_v<T, float>, cutlass::tfloat32_t, T>;
  template <bool kKMajor>
  static constexpr auto kMajor = kKMajor ? cute::GMMA::Major::K : cute::GMMA::Major::MN;
  using Mma = decltype(cute::make_tiled_mma(
      cute::GMMA::ss_op_selector<Input<A>, Input<B>, float, Tile, kMajor<kAKMajor>,
                                 kMajor<kBKMajor>>(),
      cute::Layout<cute::Shape<cute::Int<kGroups>, cute::_1, cute::_1>>{}));

  template <class T, bool kKMajor, int kSize>
  using Atom = cute::conditional_t<
      kKMajor, cute::GMMA::Layout_K_SW128_Atom<Input<T>>,
      cute::conditional_t<kSize % 64 == 0, cute::GMMA::Layout_MN_SW128_Atom<Input<T>>,
                          cute::GMMA::Layout_MN_SW64_Atom<Input<T>>>>;
  template <int kReceivers>
  using Load =
      cute::conditional_t<kReceivers == 1, cute::SM90_TMA_LOAD, cute::SM90_TMA_LOAD_MULTICAST>;

  static constexpr int kSharedBytes = 232448 - 1024;  // The rest is for barriers.
  static constexpr int kStages =
      (kSharedBytes - 4 * kGroups * sizeof(StagingTile)) / ((kM + kN) * kK * sizeof(A));
  // FP8 instructions add with fewer bits than float32, so their accumulators are moved out after
  // each tile of K.
  using Policy = cute::conditional_t<
      sizeof(A) == 1,
      cutlass::gemm::MainloopSm90TmaGmmaWarpSpecializedFP8<kStages, Cluster, Schedule>,
      cutlass::gemm::MainloopSm90TmaGmmaWarpSpecialized<kStages, Cluster, Schedule>>;

  using Mainloop = cutlass::gemm::collective::CollectiveMma<
      Policy, Tile, A, Strides<kAKMajor>, B, Strides<kBKMajor>, Mma, Load<kClusterN>,
      Atom<A, kAKMajor, kM>, void, cute::identity, Load<kClusterM>, Atom<B, kBKMajor, kN>, void,
      cute::identity>;
  using Kernel = cutlass::gemm::kernel::GemmUniversal<
      ProblemShape, SlicingMainloop<Mainloop>,
      cutlass::epilogue::collective::detail::Sm90TmaWarpSpecializedAdapter<
          EpilogueCollective<Fused, 4 * kGroups>>>;

  template <bool kKMajor>
  static Strides<kKMajor> strides(int64_t outer, int64_t along_k, int64_t batch) {
    if constexpr (kKMajor) {
      return {outer, cute::_1{}, batch};
    } else {
      return {cute::_1{}, along_k, batch};
    }
  }

  static typename Kernel::Arguments arguments(const KernletGemmCall& call) {
    const TensorArg& a = call.a;
    const TensorArg& b = call.b;
    typename Kernel::Arguments result{};
    result.mode = cutlass::gemm::GemmUniversalMode::kGemm;
    result.problem_shape = {int(a.sizes[1]), int(b.sizes[2]), int(a.sizes[2]),
                            int(call.out.sizes[0])};
    if (call.k_slices > 1) {
      auto& k = cute::get<2>(result.problem_shape);
      result.mainloop.whole_k = k;
      k = cute::ceil_div(cute::ceil_div(k, kK), call.k_slices) * kK;
      cute::get<3>(result.problem_shape) = call.k_slices;
    }
    result.mainloop.ptr_A = static_cast<const A*>(a.data);
    result.mainloop.ptr_B = static_cast<const B*>(b.data);
    result.mainloop.dA = strides<kAKMajor>(a.strides[1], a.strides[2], a.strides[0]);
    result.mainloop.dB = strides<kBKMajor>(b.strides[2], b.strides[1], b.strides[0]);
    result.epilogue.partials = static_cast<float4*>(call.partials);
    result.epilogue.fused.out = call.out;
    for (int i = 0; i < Fused::kOperands; ++i) result.epilogue.fused.operands[i] = call.operands[i];
    result.hw_info.sm_count = call.multiprocessors;
    using Order = decltype(result.scheduler.raster_order);
    result.mainloop.mma_promotion_interval = kK * sizeof(A) / 32;
    result.scheduler.max_swizzle_size = call.strip;
    result.scheduler.raster_order = call.along_m ? Order::AlongM : Order::AlongN;
    return result;
  }
};

}  // namespace kernlet::gemm
