// The scales of 8-bit matrices. Consumers read them from global memory ahead of their use, so they
// may have any strides, and A's follow its gather.
#pragma once

#include <kernlet/gemm/epilogue/operands.cuh>
#include <kernlet/gemm/mainloop/accumulators.cuh>
#include <kernlet/gemm/matrix.cuh>

namespace kernlet::gemm {

/// The first scale of the thread's `i`-th row, of two in each band. A row past the end gets the
/// last one's. It is null for a gathered row whose index is out of range.
template <class Config>
__device__ __forceinline__ const float* scales_of_row(const KernletMatrix& a, const WorkItem& work,
                                                      const WarpOrigin& origin, int i) {
  const int row =
      work.tile.row + origin.row + i / 2 * Config::kBandStep + i % 2 * 8 + threadIdx.x % 32 / 4;
  const int end = Config::kGroupsRows ? work.end : static_cast<int>(a.values.sizes[1]);
  const int inside = min(row, end - 1);
  const int source = Config::kGathers ? static_cast<int>(source_row(a, inside)) : inside;
  if (Config::kGathers && source < 0) return nullptr;
  return scale_address(a.scales, {work.tile.batch, static_cast<unsigned>(source), 0});
}

template <class Config>
__device__ __forceinline__ float scale_or_zero(const float* row, Index offset) {
  return !Config::kGathers || row ? row[offset] : 0;
}

/// Those that change with each k-block: one for each row of A, and for each 128 columns of a B.
///
/// Four lanes need the same scales. So each reads those of other k-blocks, well ahead of their use,
/// and they then hand them round.
template <class Config>
class BlockScales {
 public:
  static constexpr int kRows = 2 * Config::kBands;
  static constexpr int kColumns = Config::kWarpColumns;
  /// The columns of a warp that are sure to lie in one block.
  static constexpr int kRun = kColumns % 128 == 0 ? 128 : kColumns % 64 == 0 ? 64 : 32;
  static constexpr int kRuns = Config::kScalesBlocksOfB ? Config::kWeights * kColumns / kRun : 1;

  /// The k-blocks that a lane reads at once. Four of a narrow tile pass sooner than a load takes.
  static constexpr int kDepth = Config::kBands * Config::kPerBand <= 32 ? 3 : 1;
  /// The k-tiles from one `refill` to the next.
  static constexpr int kPeriod = 4 * kDepth / Config::kKBlocks;

  struct OfKBlock {
    /// For a thread's `i`-th accumulator of a band.
    __device__ float operator()(int band, int i) const {
      return products[2 * band + i / 2 % 2][2 * i / kRun % kRuns];
    }
    float products[kRows][kRuns];
  };

  __device__ explicit BlockScales(const KernletMatrix* matrices) : matrices_(matrices) {}

  __device__ __forceinline__ void open(const WorkItem& work, const WarpOrigin& origin) {
    if constexpr (!Config::kScalesBlocks) return;
    k_block_ = work.first_k_tile * Config::kKBlocks + threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < kRows && Config::kScalesBlocksOfA; ++i)
      rows_[i] = scales_of_row<Config>(matrices_[0], work, origin, i);
#pragma unroll
    for (int run = 0; run < kRuns && Config::kScalesBlocksOfB; ++run) {
      const int last = static_cast<int>(matrices_[1].values.sizes[1]) - 1;
      const unsigned column = min(work.tile.column + origin.column + run * kRun % kColumns, last);
      const KernletScales& scales = weight(run).scales;
      runs_[run] =
          scales.data + work.tile.batch * scales.strides[0] + column / 128 * scales.strides[1];
    }
    read_ahead();
  }

  /// Before the first `next` of each period, with the k-tiles that are left. It must be outside the
  /// loop over a period, or ptxas waits for its loads at once.
  __device__ __forceinline__ void refill(int k_tiles) {
#pragma unroll
    for (int i = 0; i < kDepth; ++i) held_[i] = coming_[i];
    turn_ = 0;
    if (k_tiles > kPeriod) read_ahead();
  }

  /// The whole warp calls it for each k-block. Past the end of K it repeats the last one's.
  ///
  /// It multiplies first, since ptxas would put a wait for the shuffles between two MMAs.
  __device__ __forceinline__ OfKBlock next() {
    OfKBlock scales;
#pragma unroll
    for (int i = 0; i < kRows * kRuns; ++i) {
      const float product = held_[0].a[i / kRuns] * held_[0].b[i % kRuns];
      scales.products[i / kRuns][i % kRuns] = __shfl_sync(~0U, product, turn_, 4);
    }
    if (++turn_ % 4 == 0) {
#pragma unroll
      for (int i = 1; i < kDepth; ++i) held_[i - 1] = held_[i];
    }
    return scales;
  }

 private:
  static_assert(kColumns % 32 == 0);

  struct Factors {
    float a[kRows], b[kRuns];
  };

  __device__ __forceinline__ void read_ahead() {
#pragma unroll
    for (int i = 0; i < kDepth; ++i, k_block_ += 4) coming_[i] = read(k_block_);
  }

  __device__ __forceinline__ Factors read(unsigned k_block) const {
    k_block = min(k_block, static_cast<unsigned>(matrices_[0].values.sizes[2] - 1) / kKBlockBytes);
    Factors scales{{}, {1}};
    const Index along_a = k_block * matrices_[0].scales.strides[2];
#pragma unroll
    for (int i = 0; i < kRows; ++i)
      scales.a[i] = Config::kScalesBlocksOfA ? scale_or_zero<Config>(rows_[i], along_a) : 1;
#pragma unroll
    for (int run = 0; run < kRuns && Config::kScalesBlocksOfB; ++run)
      scales.b[run] = runs_[run][k_block * weight(run).scales.strides[2]];
    return scales;
  }

  __device__ const KernletMatrix& weight(int run) const {
    return matrices_[1 + run * kRun / kColumns];
  }

  const KernletMatrix* matrices_;
  const float* rows_[kRows];
  const float* runs_[kRuns];
  unsigned k_block_, turn_;
  Factors held_[kDepth], coming_[kDepth];
};

/// A mainloop whose sums are then multiplied by a scale for each row of A, of B, or of both.
template <class Config, class Mainloop>
class RowScaledMainloop : public Mainloop {
 public:
  __device__ RowScaledMainloop(const Mainloop& mainloop, const KernletMatrix* matrices,
                               const WarpOrigin& origin)
      : Mainloop(mainloop), matrices_(matrices), origin_(origin) {}

  template <class Pipeline>
  __device__ __forceinline__ void start(Pipeline& pipeline, const WorkItem& work) {
#pragma unroll
    for (int i = 0; i < 2 * Config::kBands; ++i) {
      rows_[i] = 1;
      if (!Config::kScalesRowsOfA) continue;
      rows_[i] = scale_or_zero<Config>(scales_of_row<Config>(matrices_[0], work, origin_, i), 0);
    }
#pragma unroll
    for (int weight = 0; weight < Config::kWeights && Config::kScalesRowsOfB; ++weight) {
      const KernletMatrix& b = matrices_[1 + weight];
      const TensorArg scales{const_cast<float*>(b.scales.data),
                             {1, 1, b.values.sizes[1]},
                             {b.scales.strides[0], 0, b.scales.strides[1]}};
      columns_[weight].open(
          scales, WarpRegion(scales, {work.tile.batch, 0, work.tile.column + origin_.column}, 0));
    }
    Mainloop::start(pipeline, work);
  }

  template <class Pipeline>
  __device__ __forceinline__ void wait_for_mmas(Pipeline& pipeline) {
    Mainloop::wait_for_mmas(pipeline);
#pragma unroll
    for (int group = 0; group < Config::kWeights * kGroups; ++group) {
      Fragment columns{{1, 1, 1, 1}};
      if (Config::kScalesRowsOfB) columns = columns_[group / kGroups].get(0, group % kGroups);
#pragma unroll
      for (int i = 0; i < 4 * Config::kBands; ++i) {
        float& x = this->fragment(i / 4, group)[i % 4];
        x = x * rows_[i / 2] * columns.items[i % 4];
      }
    }
  }

 private:
  static constexpr int kGroups = Config::kWarpColumns / 8;

  const KernletMatrix* matrices_;
  WarpOrigin origin_;
  float rows_[2 * Config::kBands];
  OperandLoader<PerColumn<float>, 1, kGroups, false> columns_[Config::kWeights];
};

}  // namespace kernlet::gemm
