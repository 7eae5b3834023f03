// CUTLASS's main loops for Ampere and Ada, with cp.async and mma.sync. Later GPUs run them too.
//
// These come from its 2.x interface, which compiles several times faster than the same in CuTe.
#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/gemm/kernel/default_gemm.h>

#include <kernlet/gemm/epilogue/warp_epilogue.cuh>

namespace kernlet::gemm {

/// Without `kTensorCores` the inputs are float32, and are multiplied exactly.
template <class Fused, class A, class B, bool kAKMajor, bool kBKMajor, int kM, int kN,
          bool kTensorCores>
struct Sm80 {
  using Rows = cutlass::layout::RowMajor;
  using Columns = cutlass::layout::ColumnMajor;
  template <int... kSizes>
  using Shape = cutlass::gemm::GemmShape<kSizes...>;

  static constexpr int kClusterM = 1;
  static constexpr int kClusterN = 1;
  static constexpr bool kProgrammatic = false;
  static constexpr int kK = kTensorCores ? 64 / sizeof(A) : 8;
  static constexpr int kAlignment = kTensorCores ? 16 / sizeof(A) : 1;
  // FP8 keeps two sets of accumulators, and float32 has none of the instructions' reuse.
  using Warp = Shape<kM / (kM > 64 && (sizeof(A) == 1 || !kTensorCores) ? 4 : 2), kN / 2, kK>;
  using Stock = typename cutlass::gemm::kernel::DefaultGemm<
      A, std::conditional_t<kAKMajor, Rows, Columns>, kAlignment, B,
      std::conditional_t<kBKMajor, Columns, Rows>, kAlignment, float, Rows, float,
      std::conditional_t<kTensorCores, cutlass::arch::OpClassTensorOp, cutlass::arch::OpClassSimt>,
      std::conditional_t<sizeof(A) == 1, cutlass::arch::Sm89, cutlass::arch::Sm80>,
      Shape<kM, kN, kK>, Warp,
      std::conditional_t<kTensorCores, Shape<16, 8, 32 / sizeof(A)>, Shape<1, 1, 1>>,
      cutlass::epilogue::thread::LinearCombination<float, 1>,
      cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 4, false,
      cutlass::arch::OpMultiplyAdd>::GemmKernel;
  using Mma = typename Stock::Mma;
  using IteratorA = typename Mma::IteratorA;
  using IteratorB = typename Mma::IteratorB;

  /// It has the static members of a kernel of CUTLASS 3.
  struct Kernel {
    static constexpr int MaxThreadsPerBlock = Stock::kThreadCount;
    static constexpr int SharedStorageSize = std::max(
        sizeof(typename Mma::SharedStorage),
        kTensorCores ? MaxThreadsPerBlock / 32 * sizeof(StagingTile) : kM * kN * sizeof(float));
    using Arguments = KernletGemmCall;

    struct Params {
      cutlass::gemm::GemmCoord size;
      int strip;
      TensorArg a, b;
      typename IteratorA::Params steps_a;
      typename IteratorB::Params steps_b;
      Fused fused;
    };

    static Params to_underlying_arguments(const Arguments& call, void*) {
      Params result{size_of(call),  call.strip,     call.a,    call.b,
                    layout_a(call), layout_b(call), {call.out}};
      for (int i = 0; i < Fused::kOperands; ++i) result.fused.operands[i] = call.operands[i];
      return result;
    }

    static bool can_implement(const Arguments& call) {
      return Stock::can_implement(size_of(call), {static_cast<A*>(call.a.data), layout_a(call)},
                                  {static_cast<B*>(call.b.data), layout_b(call)}, {},
                                  {}) == cutlass::Status::kSuccess;
    }

    static size_t get_workspace_size(const Arguments&) { return 0; }
    static cutlass::Status initialize_workspace(const Arguments&, void*, cudaStream_t) {
      return cutlass::Status::kSuccess;
    }

    /// Blocks go across a strip of tiles, then down it, so that neighbours share what is in L2.
    static dim3 get_grid_shape(const Params& p) {
      return dim3((p.size.m() + kM - 1) / kM * p.strip, (p.size.n() - 1) / (kN * p.strip) + 1,
                  p.fused.out.sizes[0]);
    }

    CUTLASS_DEVICE void operator()(const Params& p, char* shared) const {
      const int row = blockIdx.x / p.strip * kM;
      const int column = (blockIdx.y * p.strip + blockIdx.x % p.strip) * kN;
      if (column >= p.size.n()) return;
      const Index batch = blockIdx.z;
      const int thread = threadIdx.x;
      const int warp = cutlass::canonical_warp_idx_sync();

      typename Mma::FragmentC accumulators;
      accumulators.clear();
      Mma(*reinterpret_cast<typename Mma::SharedStorage*>(shared), thread, warp, thread % 32)(
          (p.size.k() + kK - 1) / kK, accumulators,
          IteratorA(p.steps_a, address<A>(p.a, {batch, 0, 0}), p.size.mk(), thread, {row, 0}),
          IteratorB(p.steps_b, address<B>(p.b, {batch, 0, 0}), p.size.kn(), thread, {0, column}),
          accumulators);
      __syncthreads();

      const int down = warp % Mma::WarpCount::kM * Warp::kM;
      const int across = warp / Mma::WarpCount::kM * Warp::kN;
      if constexpr (kTensorCores) {
        constexpr int kBands = Warp::kM / kBandRows;
        WarpEpilogue<Fused, kBands, Warp::kN>(p.fused, {batch, row + down, column + across},
                                              kBandRows)
            .store(DirectStore<typename Fused::Out>(p.fused.out,
                                                    reinterpret_cast<StagingTile*>(shared)[warp]),
                   [&](int band, int i) -> float {
                     return accumulators[i % 4 + 4 * (band + i / 4 * kBands)];
                   });
      } else {
        auto* tile = reinterpret_cast<float*>(shared);
        typename Mma::Operator::IteratorC({tile + down * kN + across, Rows(kN)}, thread % 32)
            .store(accumulators);
        __syncthreads();
        for (int i = thread; i < kM * kN; i += MaxThreadsPerBlock)
          p.fused.apply_and_store({batch, row + i / kN, column + i % kN}, tile[i]);
      }
    }
  };

  static const KernletGemmCall& arguments(const KernletGemmCall& call) { return call; }

  static cutlass::gemm::GemmCoord size_of(const KernletGemmCall& call) {
    return {int(call.a.sizes[1]), int(call.b.sizes[2]), int(call.a.sizes[2])};
  }
  static typename IteratorA::Layout layout_a(const KernletGemmCall& call) {
    return call.a.strides[kAKMajor ? 1 : 2];
  }
  static typename IteratorB::Layout layout_b(const KernletGemmCall& call) {
    return call.b.strides[kBKMajor ? 2 : 1];
  }
};

}  // namespace kernlet::gemm
