// The producer warps, which fill the pipeline's stages by TMA.
//
// Their instructions' latency delays a kernel's start, and limits narrow tiles. So each matrix has
// a warp of its own. One lane issues the copies, but all run the loops, so that the addresses stay
// in the uniform registers that a copy reads.
#pragma once

#include <kernlet/gemm/mainloop/pipeline.cuh>
#include <kernlet/gemm/scheduler/tile_scheduler.cuh>
#include <kernlet/ptx/tma.cuh>

namespace kernlet::gemm {

/// The blocks of a cluster that need the same tile of a matrix. Each loads one part for them all.
struct Sharers {
  __device__ static Sharers of_a(const KernletTileSchedule& s, const ClusterCoord& place) {
    // Their ranks are a column's height apart.
    const unsigned every = s.log_cluster_m == 0 ? 0xF : s.log_cluster_m == 1 ? 0x55 : 0x11;
    const unsigned mask = every & ((1U << (1 << (s.log_cluster_m + s.log_cluster_n))) - 1);
    return {s.log_cluster_n, place.n, mask << ClusterCoord::rank(s, place.m, 0, place.k)};
  }
  __device__ static Sharers of_b(const KernletTileSchedule& s, const ClusterCoord& place) {
    const unsigned mask = (1U << (1 << s.log_cluster_m)) - 1;
    return {s.log_cluster_m, place.m, mask << ClusterCoord::rank(s, 0, place.n, place.k)};
  }

  int log_count, part;
  unsigned mask;
};

/// Loads one matrix: A if `kIsA`, and else a B.
template <class Config, bool kIsA>
class TmaProducer {
 public:
  /// `maps` are those of the problem's `matrix`-th matrix.
  __device__ TmaProducer(const KernletHopperParams& params, const KernletTensorMap* maps,
                         int matrix, const PipelineState<Config>& pipeline)
      : params_(params),
        axis_(kIsA ? params.a : params.b),
        maps_(maps),
        matrix_(matrix),
        pipeline_(pipeline) {}

  /// Loads all of the block's work items. It calls `wait_to_start` just before the first copy, when
  /// all else that it needs is done.
  template <class Scheduler, class Wait>
  __device__ __forceinline__ void run(Scheduler& scheduler, const Wait& wait_to_start) {
    if (Scheduler::kReadsMemory && !scheduler.is_valid(scheduler.first())) return wait_to_start();
    const KernletTileSchedule& s = params_.schedule;
    if ((kIsA ? s.log_cluster_n : s.log_cluster_m) == 0) {
      load_all<false>(scheduler, {}, wait_to_start);
    } else {
      const ClusterCoord place(s, blockIdx.x);
      load_all<true>(scheduler, kIsA ? Sharers::of_a(s, place) : Sharers::of_b(s, place),
                     wait_to_start);
    }
    if (kIsA) pipeline_.producer_tail();
  }

 private:
  static constexpr bool kKMajor = kIsA ? Config::kAKMajor : Config::kBKMajor;
  /// A group's tile starts at any row. Its box is always whole, and may hold the next group's rows.
  static constexpr bool kStartsAnywhere = kIsA && Config::kGroupsRows;
  /// The copies for one k-block.
  static constexpr int kBoxes = kKMajor ? 1 : ((kIsA ? Config::kM : Config::kN) + 63) / 64;

  template <bool kMulticast, class Scheduler, class Wait>
  __device__ __forceinline__ void load_all(Scheduler& scheduler, const Sharers& sharers,
                                           const Wait& wait_to_start) {
    const ptx::Eviction eviction = eviction_of(axis_);
    unsigned index = scheduler.first();
    do {
      const WorkItem work = scheduler.work(index);
      const int batch = work.tile.batch * params_.batch_steps[matrix_];
      // A cluster's later tiles may lie past the end. Sharers then load the last tile again, since
      // waiting for each other's data is what keeps their barriers' phases together.
      int start = kIsA ? work.tile.row : work.tile.column;
      if (kMulticast && !kStartsAnywhere) start = min(start, axis_.last_start);
      const int rows = kStartsAnywhere || start < axis_.last_start ? axis_.rows
                       : start == axis_.last_start                 ? axis_.last_rows
                                                                   : 0;
      const KernletTensorMap* last_map =
          maps_ + (axis_.has_smaller_box && start >= axis_.last_start);
      // Sharers divide a K-major tile by its rows, and an MN-major one by K.
      const int lines = kKMajor ? rows : params_.row_bytes / Config::kItemBytes;
      const int line = sharers.part * (lines >> sharers.log_count);
      const int offset = (line + (matrix_ == 2 ? Config::kN : 0)) * kKBlockBytes;
      unsigned bytes = rows * params_.row_bytes;
      ptx::compute_now(bytes);
      if (index == scheduler.first()) wait_to_start();

      int k = work.first_k_tile * Config::kKBlocks * kItemsPerKBlock;
      if (Config::kGroupsDepth) k = work.begin;
#pragma unroll 1
      for (int left = work.k_tiles; left > 0; --left, pipeline_.advance()) {
        const int k_blocks =
            Config::kSkipsKBlock && work.ends_short && left == 1 ? 1 : Config::kKBlocks;
        pipeline_.producer_acquire();
        if (ptx::elect_one()) {
          const unsigned full = pipeline_.full_barrier();
          ptx::mbarrier_expect_tx(full, k_blocks * bytes);
#pragma unroll
          for (int i = 0; i < Config::kKBlocks * kBoxes; ++i) {
            const int k_block = i / kBoxes;
            const int atom = i % kBoxes;
            if (k_block >= k_blocks || 64 * atom >= rows) continue;
            const KernletTensorMap* map =
                atom + 1 < kBoxes && 64 * (atom + 1) < rows ? maps_ : last_map;
            const int depth = k + k_block * kItemsPerKBlock;
            const int3 at = kKMajor ? int3{depth, start + line, batch}
                                    : int3{start + 64 * atom, depth + line, batch};
            const unsigned target =
                (kIsA ? pipeline_.a(k_block) : pipeline_.b(k_block)) + offset + atom * kAtomBytes;
            if constexpr (kMulticast) {
              ptx::tma_multicast(map, at, target, full, eviction, sharers.mask);
            } else {
              ptx::tma_load(map, at, target, full, eviction);
            }
          }
        }
        k += Config::kKBlocks * kItemsPerKBlock;
      }
      index += scheduler.stride();
    } while (scheduler.is_valid(index));
  }

  static constexpr int kItemsPerKBlock = kKBlockBytes / Config::kItemBytes;

  const KernletHopperParams& params_;
  const KernletTiledAxis& axis_;
  const KernletTensorMap* maps_;
  int matrix_;
  PipelineState<Config> pipeline_;
};

}  // namespace kernlet::gemm
