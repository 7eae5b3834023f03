// The scales of 8-bit matrices. Consumers read them from global memory ahead of their use, so they
// may have any strides, and A's follow its gather.
#pragma once

#include <kernlet/gemm/epilogue/operands.cuh>
#include <kernlet/gemm/mainloop/accumulators.cuh>
#include <kernlet/gemm/matrix.cuh>

namespace kernlet::gemm {

/// The first scale of the thread's upper or lower row, in a warpgroup that starts at `top`. It is
/// null for a row that is past the end, or whose index is out of range.
template <class Config>
__device__ __forceinline__ const float* scales_of_row(const KernletMatrix& a, const WorkItem& work,
                                                      int top, int half) {
  const int row =
      work.tile.row + top + threadIdx.x / 32 % 4 * kBandRows + 8 * half + threadIdx.x % 32 / 4;
  if (row >= (Config::kGroupsRows ? work.end : a.values.sizes[1])) return nullptr;
  const Index source = Config::kGathers ? source_row(a, row) : row;
  return source < 0 ? nullptr : scale_address(a.scales, {work.tile.batch, source, 0});
}

/// Those that change with each k-block: one for each row of A, and for each 128 columns of a B.
template <class Config>
class BlockScales {
 public:
  /// The columns of a tile that are sure to lie in one block.
  static constexpr int kRun = Config::kN % 128 == 0 ? 128 : Config::kN % 64 == 0 ? 64 : 32;
  static constexpr int kRuns = Config::kScalesBlocksOfB ? Config::kMmaN / kRun : 1;

  struct OfKBlock {
    /// For a thread's `i`-th accumulator.
    __device__ float operator[](int i) const { return a[i / 2 % 2] * b[2 * i / kRun % kRuns]; }
    float a[2], b[kRuns];
  };

  __device__ explicit BlockScales(const KernletMatrix* matrices) : matrices_(matrices) {}

  __device__ __forceinline__ void open(const WorkItem& work, int top) {
    k_block_ = work.first_k_tile * Config::kKBlocks;
#pragma unroll
    for (int half = 0; half < 2 && Config::kScalesBlocksOfA; ++half)
      rows_[half] = scales_of_row<Config>(matrices_[0], work, top, half);
#pragma unroll
    for (int run = 0; run < kRuns && Config::kScalesBlocksOfB; ++run) {
      const Index column = work.tile.column + run * kRun % Config::kN;
      runs_[run] = scale_address(
          weight(run).scales, {work.tile.batch, min(column, matrices_[1].values.sizes[1] - 1), 0});
    }
  }

  /// Past the end of K it repeats the last k-block's.
  __device__ __forceinline__ OfKBlock next() {
    const int last = static_cast<int>(matrices_[0].values.sizes[2] - 1) / kKBlockBytes;
    const int k_block = min(k_block_++, last);
    OfKBlock scales{{1, 1}, {1}};
#pragma unroll
    for (int half = 0; half < 2 && Config::kScalesBlocksOfA; ++half)
      scales.a[half] = rows_[half] ? rows_[half][k_block * matrices_[0].scales.strides[2]] : 0;
#pragma unroll
    for (int run = 0; run < kRuns && Config::kScalesBlocksOfB; ++run)
      scales.b[run] = runs_[run][k_block * weight(run).scales.strides[2]];
    return scales;
  }

 private:
  static_assert(Config::kBands == 1 && Config::kN % 32 == 0);

  __device__ const KernletMatrix& weight(int run) const {
    return matrices_[1 + run * kRun / Config::kN];
  }

  const KernletMatrix* matrices_;
  const float* rows_[2];
  const float* runs_[kRuns];
  int k_block_;
};

/// A mainloop whose sums are then multiplied by a scale for each row of A, of B, or of both.
template <class Config, class Mainloop>
class RowScaledMainloop : public Mainloop {
 public:
  __device__ RowScaledMainloop(const Mainloop& mainloop, const KernletMatrix* matrices, int top)
      : Mainloop(mainloop), matrices_(matrices), top_(top) {}

  __device__ __forceinline__ void start(PipelineState<Config>& pipeline, const WorkItem& work) {
#pragma unroll
    for (int half = 0; half < 2 && Config::kScalesRowsOfA; ++half) {
      const float* scale = scales_of_row<Config>(matrices_[0], work, top_, half);
      rows_[half] = scale ? *scale : 0;
    }
#pragma unroll
    for (int weight = 0; weight < Config::kWeights && Config::kScalesRowsOfB; ++weight) {
      const KernletMatrix& b = matrices_[1 + weight];
      const TensorArg scales{const_cast<float*>(b.scales.data),
                             {1, 1, b.values.sizes[1]},
                             {b.scales.strides[0], 0, b.scales.strides[1]}};
      columns_[weight].open(scales, WarpRegion(scales, {work.tile.batch, 0, work.tile.column}, 0));
    }
    Mainloop::start(pipeline, work);
  }

  __device__ __forceinline__ void wait_for_mmas(const PipelineState<Config>& pipeline) {
    Mainloop::wait_for_mmas(pipeline);
#pragma unroll
    for (int group = 0; group < Config::kWeights * kGroups; ++group) {
      Fragment columns{{1, 1, 1, 1}};
      if (Config::kScalesRowsOfB) columns = columns_[group / kGroups].get(0, group % kGroups);
      float* x = this->fragment(0, group);
#pragma unroll
      for (int i = 0; i < 4; ++i) x[i] = x[i] * rows_[i / 2] * columns.items[i];
    }
  }

 private:
  static_assert(Config::kBands == 1);
  static constexpr int kGroups = Config::kN / 8;

  const KernletMatrix* matrices_;
  int top_;
  float rows_[2] = {1, 1};
  OperandLoader<PerColumn<float>, 1, kGroups, false> columns_[Config::kWeights];
};

}  // namespace kernlet::gemm
