// The circular buffer of stages in shared memory, between the producer and the consumers.
#pragma once

#include <kernlet/gemm/hopper/abi.h>

#include <kernlet/gemm/mainloop/accumulators.cuh>
#include <kernlet/ptx/barrier.cuh>
#include <kernlet/ptx/cluster.cuh>
#include <kernlet/ptx/tma.cuh>
#include <kernlet/ptx/wgmma.cuh>

namespace kernlet::gemm {

__device__ inline ptx::Eviction eviction_of(const KernletTiledAxis& axis) {
  return axis.is_streamed ? ptx::Eviction::kFirst : ptx::Eviction::kNormal;
}

/// A warp's place in the pipeline: a stage and a phase. Each stage has a full and an empty barrier.
template <class Config>
class PipelineState {
 public:
  __device__ PipelineState(const KernletHopperParams& params, unsigned memory)
      : memory_(memory),
        barriers_(memory + params.barrier_offset),
        a_bytes_(params.a_bytes),
        k_block_bytes_(params.k_block_bytes),
        stages_(params.stages),
        peers_((1 << params.schedule.log_cluster_m) + (1 << params.schedule.log_cluster_n) - 1) {}

  /// One thread does this for each stage, from the first state.
  __device__ void init_barriers(int stage) const {
    ptx::mbarrier_init(full_barrier() + 16 * stage, Config::kProducerArrivals);
    ptx::mbarrier_init(empty_barrier() + 16 * stage, Config::kWarpsPerTile * peers_);
  }

  /// A consumer warp calls this before it releases a stage. Each of its first lanes takes one peer.
  __device__ void find_peers(const KernletTileSchedule& s) {
    const ClusterCoord place(s, blockIdx.x);
    const int lane = threadIdx.x % 32;
    const int along_m = 1 << s.log_cluster_m;
    releases_ = lane < peers_;
    const int peer = ClusterCoord::rank(s, lane < along_m ? lane : place.m,
                                        place.n ^ max(lane - along_m + 1, 0), place.k);
    to_peer_ = ptx::map_to_block(barriers_, releases_ ? peer : blockIdx.x) - barriers_;
  }

  /// The first free address after the barriers.
  __device__ unsigned end() const { return barriers_ + 16 * stages_; }

  __device__ unsigned a(int k_block) const {
    return memory_ + (stage_ * Config::kKBlocks + k_block) * k_block_bytes_;
  }
  __device__ unsigned b(int k_block) const { return a(k_block) + a_bytes_; }
  __device__ unsigned k_block_bytes() const { return k_block_bytes_; }
  __device__ unsigned stage() const { return stage_; }
  __device__ unsigned stages() const { return stages_; }
  __device__ unsigned end_of_stages() const {
    return memory_ + stages_ * Config::kKBlocks * k_block_bytes_;
  }
  __device__ unsigned full_barrier() const { return barriers_ + 16 * stage_; }
  __device__ unsigned empty_barrier() const { return full_barrier() + 8; }
  __device__ bool multicasts() const { return peers_ > 1; }

  __device__ void producer_acquire() const { ptx::mbarrier_wait(empty_barrier(), phase_ ^ 1); }
  __device__ void consumer_wait() const { ptx::mbarrier_wait(full_barrier(), phase_); }
  /// Other blocks' consumers arrive on this block's barriers, so it must not exit before them. A's
  /// producer calls this last.
  __device__ void producer_tail() {
#pragma unroll 1
    for (int stage = 0; multicasts() && stage < stages_; ++stage, advance()) producer_acquire();
  }
  /// If `condition` holds, tells each peer that the warp is done with
  /// the stage whose empty barrier is given.
  __device__ void consumer_release(unsigned barrier, bool condition = true) const {
    ptx::mbarrier_arrive_if(condition && releases_, barrier + to_peer_);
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
  unsigned memory_, barriers_, a_bytes_, k_block_bytes_, stages_;
  /// The blocks that write to this one's stages: those of its row and its column in the cluster.
  int peers_;
  bool releases_ = false;
  unsigned to_peer_ = 0;
  unsigned stage_ = 0;
  unsigned phase_ = 0;
};

}  // namespace kernlet::gemm
