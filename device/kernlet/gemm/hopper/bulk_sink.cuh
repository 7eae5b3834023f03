// Takes a warp's patches to the output with TMA, so that the warp need not wait for memory.
#pragma once

#include <kernlet/gemm/hopper/ptx.cuh>
#include <kernlet/gemm/warp_store.cuh>

namespace kernlet::gemm::hopper {

/// Until the oldest of the warp's patches has been read.
__device__ __forceinline__ void wait_for_a_patch(const KernletHopperCall& call) {
  if (call.patches == 4) {
    wait_for_stores<3>();
  } else if (call.patches == 2) {
    wait_for_stores<1>();
  } else {
    wait_for_stores<0>();
  }
}

template <class Out>
class BulkSink {
 public:
  /// The warp has 1, 2 or 4 `patches`, and fills them in turn.
  __device__ BulkSink(const KernletHopperCall& call, const TensorArg& out, Patch* patches)
      : call_(call), out_(out), patches_(patches) {}

  __device__ __forceinline__ Patch& begin() {
    wait_for_a_patch(call_);
    __syncwarp();
    turn_ = (turn_ + 1) & (call_.patches - 1);
    return patches_[turn_];
  }

  __device__ __forceinline__ void end(const Window& window, int top, int left, int width) {
    // TMA would write all of a narrower patch, over the next tile's columns.
    if (width * sizeof(Out) == Patch::kRowBytes && call_.bulk_store) {
      publish_to_copies();
      __syncwarp();
      const Place& corner = window.corner;
      if (elected()) {
        store_box(call_.out, {int(corner.column) + left, int(corner.row) + top, int(corner.batch)},
                  shared_address(&patches_[turn_]));
      }
    } else {
      ThreadSink<Out>(out_, patches_[turn_]).end(window, top, left, width);
    }
    commit_stores();
  }

 private:
  const KernletHopperCall& call_;
  const TensorArg& out_;
  Patch* patches_;
  int turn_ = 0;
};

}  // namespace kernlet::gemm::hopper
