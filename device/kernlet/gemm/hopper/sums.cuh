// A warp's sums: the loop along K, and the meeting of blocks that split it.
#pragma once

#include <kernlet/gemm/hopper/pipeline.cuh>

namespace kernlet::gemm::hopper {

template <class Shape>
class Sums {
 public:
  /// `a_offset` is that of the warpgroup's first row in a block of A.
  __device__ Sums(const Share<Shape>& share, int a_offset)
      : share_(share), a_offset_(a_offset), lane_(threadIdx.x % 32) {}

  __device__ float operator()(int band, int i) const { return items_[band][i]; }

  /// Starts all the products of a tile. They may still be running until `finish`.
  __device__ __forceinline__ void start(Ring<Shape>& ring) {
    if constexpr (Shape::kItemBytes == 1 || Shape::kSwapped) {
#pragma unroll
      for (int i = 0; i < Shape::kBands * kPerBand; ++i) items_[i / kPerBand][i % kPerBand] = 0;
    }
    if constexpr (Shape::kSwapped) {
      // Unless the loops start from defined registers, ptxas runs one instruction at a time.
#pragma unroll
      for (auto& band : items_) pin<kPerBand>(band);
      run_within<Shape::kWide - 56, Shape::kWide>(ring);
    } else {
      run<Shape::kWide>(ring);
    }
  }

  __device__ __forceinline__ void finish() {
    if constexpr (Shape::kItemBytes == 2) {
      if (!Shape::kSwapped) wait_for_products<0>();
#pragma unroll
      for (auto& band : items_) pin<kPerBand>(band);
      release(in_use_, true);
    }
  }

  /// Each warp's rows are added up by one block, always in the same order. Gives whether that is
  /// this one. The stages carry the sums, and must stay until the cluster's next barrier.
  __device__ __forceinline__ bool meet(float4* stages, int warp, bool has_rows) {
    constexpr int kFours = Shape::kBands * kPerBand / 4;
    const int split = share_.call.split.value;
    const bool owns = warp - quotient(warp, share_.call.split) * split == blockIdx.x;
    float4* mine = stages + warp * kFours * 32 + lane_;
    const auto four = [&](int i) { return &items_[4 * i / kPerBand][4 * i % kPerBand]; };
    // In runs of 32 columns, so that several reads are in flight.
    const auto used = [&](int i) {
      return !Shape::kSwapped || 8 * i % Shape::kWide / 32 * 32 < Shape::columns(share_.call);
    };
    named_sync(1, 32 * Shape::kWarps);
    if (has_rows && !owns) {
#pragma unroll
      for (int i = 0; i < kFours; ++i) {
        if (used(i)) mine[32 * i] = {four(i)[0], four(i)[1], four(i)[2], four(i)[3]};
      }
    }
    cluster_arrive();
    cluster_wait();
#pragma unroll 1
    for (int other = 0; other < (has_rows && owns ? split - 1 : 0); ++other) {
      const unsigned theirs = in_block(shared_address(mine), other + (other >= blockIdx.x));
#pragma unroll
      for (int i = 0; i < kFours; ++i) {
        if (!used(i)) continue;
        const float4 v = read_from_cluster(theirs + 32 * i * sizeof(float4));
        four(i)[0] += v.x;
        four(i)[1] += v.y;
        four(i)[2] += v.z;
        four(i)[3] += v.w;
      }
    }
    return owns;
  }

 private:
  static constexpr int kPerBand = Shape::kWide / 2;

  /// An instruction's width is part of it, so there is a loop for each. Only the call's one runs.
  /// Eight of them keep the compile short.
  template <int kLeast, int kMost>
  __device__ __forceinline__ void run_within(Ring<Shape>& ring) {
    constexpr int kMiddle = (kLeast + kMost) / 16 * 8;
    if constexpr (kLeast == kMost) {
      run<kMost>(ring);
      wait_for_products<0>();
    } else if (Shape::columns(share_.call) <= kMiddle) {
      run_within<kLeast, kMiddle>(ring);
    } else {
      run_within<kMiddle + 8, kMost>(ring);
    }
  }

  template <int kWidth>
  __device__ __forceinline__ void run(Ring<Shape>& ring) {
    __builtin_assume(!Shape::kSwapped || share_.steps > 0);
#pragma unroll 1
    for (int step = 0; step < share_.steps; ++step, ring.advance()) {
      ring.wait_until_full();
      if constexpr (Shape::kItemBytes == 1) {
        add_through_spare_sums(ring);
      } else {
        add_in_place<kWidth>(ring, step);
      }
    }
  }

  /// Tells this block's loader, and its partner's, that the warp is done with a stage.
  __device__ void release(unsigned barrier, bool condition) const {
    barrier_arrive_if(condition && lane_ < (share_.paired ? 2 : 1),
                      in_block(barrier, share_.paired ? lane_ % 2 : blockIdx.x));
  }

  template <int kWidth, int kCount>
  __device__ __forceinline__ void multiply_block(float (&sums)[kCount], const Ring<Shape>& ring,
                                                 int block, int band, int column, bool add) const {
    const unsigned a = ring.a(block) + a_offset_ + band * kSquareBytes;
    const unsigned b = ring.b(block) + column * kBlockBytes;
#pragma unroll
    for (int slice = 0; slice < 4; ++slice) {
      multiply<Shape>(Width<kWidth>{}, sums, describe<Shape::kAAlongK>(a, slice),
                      describe<Shape::kBAlongK>(b, slice), add || slice > 0);
    }
  }

  /// One stage's products stay in flight while the next one's are issued.
  template <int kWidth>
  __device__ __forceinline__ void add_in_place(const Ring<Shape>& ring, int step) {
    begin_products();
#pragma unroll
    for (int i = 0; i < Shape::kBlocks * Shape::kBands; ++i) {
      const int block = i / Shape::kBands;
      const int band = i % Shape::kBands;
      multiply_block<kWidth>(items_[band], ring, block, band, 0, step > 0 || block > 0);
    }
    commit_products();
    wait_for_products<1>();
    release(in_use_, step > 0);
    in_use_ = ring.free();
  }

  /// FP8 instructions add with fewer bits than float32 has, so each block of K starts from zero.
  __device__ __forceinline__ void add_through_spare_sums(const Ring<Shape>& ring) {
    constexpr int kPieces = (Shape::kBands + Shape::kBlocks) * kPerBand > 192 ? 2 : 1;
    constexpr int kPerPiece = kPerBand / kPieces;
#pragma unroll
    for (int i = 0; i < Shape::kBands * kPieces; ++i) {
      const int band = i / kPieces;
      const int first = i % kPieces * kPerPiece;
      float spare[Shape::kBlocks][kPerPiece];
      begin_products();
#pragma unroll
      for (int block = 0; block < Shape::kBlocks; ++block)
        multiply_block<2 * kPerPiece>(spare[block], ring, block, band, 2 * first, false);
      commit_products();
      wait_for_products<0>();
      if (i + 1 == Shape::kBands * kPieces) release(ring.free(), true);
#pragma unroll
      for (auto& sums : spare) {
        pin<kPerPiece>(sums);
#pragma unroll
        for (int j = 0; j < kPerPiece; ++j) items_[band][first + j] += sums[j];
      }
    }
  }

  const Share<Shape>& share_;
  int a_offset_, lane_;
  unsigned in_use_ = 0;
  float items_[Shape::kBands][kPerBand];
};

}  // namespace kernlet::gemm::hopper
