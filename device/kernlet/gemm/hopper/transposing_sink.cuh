// The output of a wide swapped tile, for 16-bit items.
//
// A warp has only 32 bytes of each of the output's rows, and storing those costs as much as whole
// lines would. So the warpgroup fills four patches together, transposed, and each warp stores one.
#pragma once

#include <kernlet/gemm/hopper/bulk_sink.cuh>

namespace kernlet::gemm::hopper {

template <class Out>
class TransposingSink {
 public:
  /// `out` is as the swapped kernel sees it. `patches` are those of the block.
  __device__ TransposingSink(const KernletHopperCall& call, const TensorArg& out, Patch* patches,
                             int warp)
      : call_(call),
        out_{out.data,
             {out.sizes[0], out.sizes[2], out.sizes[1]},
             {out.strides[0], out.strides[2], out.strides[1]}},
        patches_(patches + warp / 4 * 4 * call.patches),
        group_(warp / 4),
        member_(warp % 4) {}

  __device__ __forceinline__ TransposingSink& begin() {
    wait_for_a_patch(call_);
    named_sync(1 + group_, 128);
    turn_ = (turn_ + 1) & (call_.patches - 1);
    return *this;
  }

  template <class>
  __device__ __forceinline__ void put(int group, const Quad (&quads)[2], int lane) {
    patches_[4 * turn_ + group / 2].put_transposed<Out>(32 * member_, quads, lane);
  }

  __device__ __forceinline__ void end(const Window& window, int top, int left, int) {
    publish_to_copies();
    named_sync(1 + group_, 128);
    const int offset = kBandRows * member_;
    const Place& corner = window.corner;
    Window mine(out_, {corner.batch, corner.column + left + offset, corner.row + top - offset}, 0);
    mine.limit(window.columns - left - offset, window.rows - top + offset);
    Patch& patch = patches_[4 * turn_ + member_];
    if (mine.rows >= kBandRows && mine.columns >= 64 && call_.bulk_store) {
      if (elected()) {
        store_box(call_.out, {int(mine.corner.column), int(mine.corner.row), int(corner.batch)},
                  shared_address(&patch));
      }
    } else if (!mine.empty()) {
      ThreadSink<Out>(out_, patch).end(mine, 0, 0, 64);
    }
    commit_stores();
  }

 private:
  static_assert(sizeof(Out) == 2);

  const KernletHopperCall& call_;
  TensorArg out_;
  Patch* patches_;
  int group_, member_;
  int turn_ = 0;
};

}  // namespace kernlet::gemm::hopper
