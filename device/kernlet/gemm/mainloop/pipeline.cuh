// The circular buffer of stages in shared memory, between the producer and the consumers.
#pragma once

#include <kernlet/gemm/hopper/abi.h>

#include <kernlet/gemm/epilogue/staging_tile.cuh>
#include <kernlet/ptx/barrier.cuh>
#include <kernlet/ptx/cluster.cuh>
#include <kernlet/ptx/wgmma.cuh>

namespace kernlet::gemm {

using ptx::kAtomBytes;
using ptx::kKBlockBytes;

/// A warp's place in the pipeline: a stage and a phase. Each stage has a full and an empty barrier.
template <class Config>
class PipelineState {
 public:
  __device__ PipelineState(const KernletHopperParams& params, unsigned memory)
      : memory_(memory),
        barriers_(memory + params.staging_offset +
                  Config::kConsumerWarps * params.staging_tiles * sizeof(StagingTile)),
        a_bytes_((params.a.rows + 7) / 8 * 8 * kKBlockBytes),
        b_bytes_(Config::kWeights * Config::columns(params) * kKBlockBytes),
        stages_(params.stages),
        multicasts_(params.multicast != KernletMulticast::None) {}

  /// One thread does this for each stage, from the first state.
  __device__ void init_barriers(int stage) const {
    ptx::mbarrier_init(full_barrier() + 16 * stage, 1);
    ptx::mbarrier_init(empty_barrier() + 16 * stage, Config::kWarpsPerTile * (multicasts_ ? 2 : 1));
  }

  __device__ unsigned a(int k_block) const {
    return memory_ + (stage_ * Config::kKBlocks + k_block) * (a_bytes_ + b_bytes_);
  }
  __device__ unsigned b(int k_block) const { return a(k_block) + a_bytes_; }
  __device__ unsigned full_barrier() const { return barriers_ + 16 * stage_; }
  __device__ unsigned empty_barrier() const { return full_barrier() + 8; }
  __device__ bool multicasts() const { return multicasts_; }

  __device__ void producer_acquire() const { ptx::mbarrier_wait(empty_barrier(), phase_ ^ 1); }
  __device__ void consumer_wait() const { ptx::mbarrier_wait(full_barrier(), phase_); }
  /// If `condition` holds, tells each producer that writes to this block that the warp is done with
  /// the stage whose empty barrier is given.
  __device__ void consumer_release(unsigned barrier, int lane, bool condition = true) const {
    ptx::mbarrier_arrive_if(condition && lane < (multicasts_ ? 2 : 1),
                            ptx::map_to_block(barrier, multicasts_ ? lane % 2 : blockIdx.x));
  }

  __device__ void advance() {
    const bool wraps = ++stage_ == stages_;
    stage_ = wraps ? 0 : stage_;
    phase_ ^= wraps;
  }
  __device__ void advance(unsigned count) {
    phase_ ^= (stage_ + count) / stages_ % 2;
    stage_ = (stage_ + count) % stages_;
  }

 private:
  unsigned memory_, barriers_, a_bytes_, b_bytes_, stages_;
  bool multicasts_;
  unsigned stage_ = 0;
  unsigned phase_ = 0;
};

}  // namespace kernlet::gemm
