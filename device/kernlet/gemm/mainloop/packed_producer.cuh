// The producer warp of a 4-bit B, and its part of the pipeline's stages.
#pragma once

#include <kernlet/gemm/mainloop/decode.cuh>
#include <kernlet/gemm/mainloop/pipeline.cuh>
#include <kernlet/ptx/tma.cuh>

namespace kernlet::gemm {

/// A's stages come first in shared memory. Then come each stage's codes, and then each one's
/// scales.
template <class Config>
struct PackedStages : PackedTile<Config> {
  using PackedTile<Config>::kRowBytes, PackedTile<Config>::kScaleBytes;

  __device__ static unsigned codes(const PipelineState<Config>& pipeline, int weight) {
    return pipeline.end_of_stages() +
           (pipeline.stage() * Config::kWeights + weight) * Config::kN * kRowBytes;
  }
  __device__ static unsigned scales(const PipelineState<Config>& pipeline, int weight) {
    return pipeline.end_of_stages() + pipeline.stages() * Config::kMmaN * kRowBytes +
           (pipeline.stage() * Config::kWeights + weight) * Config::kWarpgroups * kScaleBytes;
  }
};

template <class Config>
class PackedProducer {
 public:
  /// `maps` are those of the codes of `matrix`, which is the `weight`-th B.
  __device__ PackedProducer(const KernletHopperParams& params, const KernletTensorMap* maps,
                            const KernletPackedMatrix& matrix, int weight,
                            const PipelineState<Config>& pipeline)
      : params_(params), maps_(maps), matrix_(matrix), weight_(weight), pipeline_(pipeline) {}

  template <class Scheduler, class Wait>
  __device__ __forceinline__ void run(Scheduler& scheduler, const Wait& wait_to_start) {
    wait_to_start();
#pragma unroll 1
    for (unsigned index = scheduler.first(); scheduler.is_valid(index); index += scheduler.stride())
      load(scheduler.work(index));
  }

 private:
  using Stages = PackedStages<Config>;
  using Packing = typename Config::B;

  __device__ __forceinline__ void load(const WorkItem& work) {
    const KernletTiledAxis& axis = params_.b;
    const int start = work.tile.column;
    // A cluster's later tiles may lie past the end.
    const int rows = start < axis.last_start    ? axis.rows
                     : start == axis.last_start ? axis.last_rows
                                                : 0;
    const int tiles = (rows + kScaleTileRows - 1) / kScaleTileRows;
    const int batch = work.tile.batch * params_.batch_steps[1 + weight_];
    const unsigned char* scales = Packing::tile_of(matrix_, {work.tile.batch, start, 0});
    const int tile_step = static_cast<int>(matrix_.tile_step);
    int k = work.first_k_tile * Stages::kColumns;
#pragma unroll 1
    for (int left = work.k_tiles; left > 0; --left, k += Stages::kColumns, pipeline_.advance()) {
      const int offset = (k >> Config::kLogGroup) * Packing::kRecordBytes;
      const int bytes = min(Stages::kScaleBytes, tile_step - offset);
      pipeline_.producer_acquire();
      if (!ptx::elect_one()) continue;
      const unsigned full = pipeline_.full_barrier();
      ptx::mbarrier_expect_tx(full, rows * Stages::kRowBytes + tiles * bytes);
      if (rows > 0) {
        ptx::tma_load(maps_ + (rows != axis.rows), {k / 2, start, batch},
                      Stages::codes(pipeline_, weight_), full, eviction_of(axis));
      }
#pragma unroll
      for (int tile = 0; tile < Config::kWarpgroups; ++tile) {
        if (tile < tiles) {
          ptx::bulk_load(scales + tile * tile_step + offset, bytes,
                         Stages::scales(pipeline_, weight_) + tile * Stages::kScaleBytes, full);
        }
      }
    }
  }

  const KernletHopperParams& params_;
  const KernletTensorMap* maps_;
  const KernletPackedMatrix& matrix_;
  int weight_;
  PipelineState<Config> pipeline_;
};

}  // namespace kernlet::gemm
