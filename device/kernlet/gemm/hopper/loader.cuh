// The warp that fills the stages. One lane issues the copies, but all run the loops, so that the
// addresses stay in the uniform registers that a copy reads. Narrow tiles wait for this code.
#pragma once

#include <kernlet/gemm/hopper/pipeline.cuh>

namespace kernlet::gemm::hopper {

/// One input's part in one tile. If it is `shared`, each block of the pair loads half for both.
template <bool kAlongK, int kMostRows>
class Source {
 public:
  __device__ Source(const KernletHopperCall& call, const KernletTensorMap (*maps)[2], int input,
                    int batch, int start, bool shared)
      : batch_(batch * call.batch_steps[input]), half_(shared ? blockIdx.x : 0), shared_(shared) {
    const KernletSide& side = input == 0 ? call.a : call.b;
    // A pair's second tile may lie past the end.
    rows_ = start < side.last_start ? side.rows : start == side.last_start ? side.last_rows : 0;
    alone_ = !shared && rows_ > 0;
    map_ = &maps[input][rows_ != side.rows];
    start_ = kAlongK ? start + half_ * rows_ / 2 : start;
  }

  /// That reach the block, for each block of K.
  __device__ int bytes() const { return rows_ * kBlockBytes; }

  __device__ __forceinline__ void load(int k, unsigned target, unsigned barrier) const {
    if constexpr (kAlongK) {
      load_box(*map_, {k, start_, batch_}, target + half_ * bytes() / 2, barrier, alone_, shared_);
    } else {
#pragma unroll
      for (int square = 0; square < kMostRows / 64; ++square) {
        load_box(*map_, {start_ + 64 * square, k + 32 * half_, batch_},
                 target + (2 * square + half_) * kSquareBytes / 2, barrier, alone_, shared_);
      }
    }
  }

 private:
  const KernletTensorMap* map_;
  int batch_, half_, rows_, start_;
  bool shared_, alone_;
};

template <class Shape>
__device__ __forceinline__ void load(const Share<Shape>& share, const KernletTensorMap (*maps)[2],
                                     Ring<Shape> ring, Corner corner) {
  constexpr int kBlockK = kBlockBytes / Shape::kItemBytes;
  const KernletHopperCall& call = share.call;
  const bool shares_b = call.pairing == KernletPairing::SharingB;
  for (unsigned unit = blockIdx.y; unit < call.units; unit += gridDim.y) {
    if (unit != blockIdx.y) corner = share.corner(unit);
    const Source<Shape::kAAlongK, Shape::kM> a(call, maps, 0, corner.batch, corner.row,
                                               call.pairing == KernletPairing::SharingA);
    const Source<Shape::kBAlongK, Shape::kN> b(call, maps, 1, corner.batch, corner.column,
                                               shares_b);
    const Source<Shape::kBAlongK, Shape::kN> b2(call, maps, Shape::kWeights, corner.batch,
                                                corner.column, shares_b);
    if (unit == blockIdx.y) take_over_from_last_kernel();
#pragma unroll 1
    for (int step = 0; step < share.steps; ++step, ring.advance()) {
      ring.wait_until_free();
      if (!elected()) continue;
      barrier_expect(ring.full(), Shape::kBlocks * (a.bytes() + Shape::kWeights * b.bytes()));
#pragma unroll
      for (int block = 0; block < Shape::kBlocks; ++block) {
        const int k = ((share.first_step + step) * Shape::kBlocks + block) * kBlockK;
        b.load(k, ring.b(block), ring.full());
        if (Shape::kWeights == 2) b2.load(k, ring.b(block) + Shape::kN * kBlockBytes, ring.full());
        a.load(k, ring.a(block), ring.full());
      }
    }
  }
  // The block must outlive its partner's last arrivals.
  if (share.paired) {
#pragma unroll 1
    for (int stage = 0; stage < call.stages; ++stage, ring.advance()) ring.wait_until_free();
  }
}

}  // namespace kernlet::gemm::hopper
