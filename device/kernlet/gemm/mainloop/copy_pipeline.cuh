// The circular buffer of stages that a block fills itself, for one work item.
//
// While the warps read one stage, the copies for all the others are in flight. Every thread of the
// block makes each call.
#pragma once

#include <kernlet/gemm/mainloop/copy_loaders.cuh>

namespace kernlet::gemm {

template <class Config>
class CopyPipeline {
 public:
  /// It starts to fill all the stages but one, or else the only one.
  __device__ __forceinline__ CopyPipeline(const typename Config::Sources& sources,
                                          const WorkItem& work, unsigned memory)
      : memory_(memory) {
    const KernletMatrix& a = sources.matrices[0];
    const Index k = Config::kGroupsDepth ? work.begin : Index{work.first_k_tile} * kDepth;
    depth_ = static_cast<int>(min((Config::kGroupsDepth ? work.end : a.values.sizes[2]) - k,
                                  Index{work.k_tiles} * kDepth));
    a_.open(a, {work.tile.batch, work.tile.row, k},
            Config::kGroupsRows ? work.end : a.values.sizes[1]);
#pragma unroll
    for (int weight = 0; weight < Config::kWeights; ++weight) {
      const Coord first{work.tile.batch, work.tile.column, k};
      if constexpr (Config::kDecodes) {
        b_[weight].open(sources.packed[weight], first);
      } else {
        b_[weight].open(sources.matrices[1 + weight], first, sources.matrices[1].values.sizes[1]);
      }
    }
#pragma unroll 1
    for (int stage = 0; stage < kFilled; ++stage) {
      copy(0, 1);
      commit();
    }
  }

  /// Until the first stage can be read.
  __device__ void wait() const {
    ptx::wait_for_copy_groups<kFilled - 1>();
    __syncthreads();
  }

  /// Makes one of `parts` parts of the copies into the stage that was read last.
  __device__ __forceinline__ void copy(int part, int parts) const {
    constexpr int kCopies = LoaderOfA::kCopies + Config::kWeights * LoaderOfB::kCopies;
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      if (i * parts / kCopies != part) continue;
      const int weight = (i - LoaderOfA::kCopies) / LoaderOfB::kCopies;
      if (i < LoaderOfA::kCopies) {
        a_.copy(i, memory_ + writes_, depth_);
      } else {
        b_[weight].copy((i - LoaderOfA::kCopies) % LoaderOfB::kCopies,
                        memory_ + writes_ + offset_of_b(weight), depth_);
      }
    }
  }

  /// After all of those parts, and the last read of this stage. It waits for the next one.
  __device__ __forceinline__ void advance() {
    commit();
    wait();
    reads_ = after(reads_);
  }

  /// After this, the stages' memory is free.
  __device__ void finish() const {
    ptx::wait_for_copy_groups<0>();
    __syncthreads();
  }

  /// With a single stage, the bytes of each row that hold some of K.
  __device__ int row_bytes() const { return (depth_ + kDepth) * Config::kItemBytes; }
  __device__ unsigned a(int k_block) const {
    return memory_ + reads_ + k_block * Config::kM * kKBlockBytes;
  }
  __device__ unsigned b(int weight) const { return memory_ + reads_ + offset_of_b(weight); }

 private:
  template <int kRows, bool kKMajor, bool kGathers, bool kIsPacked>
  __device__ static auto make_loader() {
    if constexpr (kIsPacked) {
      return PackedLoader<Config>{};
    } else if constexpr (kKMajor) {
      return KMajorLoader<Config, kRows, kGathers>{};
    } else {
      return MnMajorLoader<Config, kRows>{};
    }
  }
  using LoaderOfA = decltype(make_loader<Config::kM, Config::kAKMajor, Config::kGathers, false>());
  using LoaderOfB = decltype(make_loader<Config::kN, Config::kBKMajor, false, Config::kDecodes>());

  static constexpr int kFilled = Config::kStages > 1 ? Config::kStages - 1 : 1;
  static constexpr int kDepth = Config::kKBlocks * kKBlockBytes / Config::kItemBytes;
  static constexpr int kStageBytes = LoaderOfA::kBytes + Config::kWeights * LoaderOfB::kBytes;

  __device__ static int offset_of_b(int weight) {
    return LoaderOfA::kBytes + weight * LoaderOfB::kBytes;
  }
  __device__ static unsigned after(unsigned stage) {
    return stage == (Config::kStages - 1) * kStageBytes ? 0 : stage + kStageBytes;
  }

  __device__ __forceinline__ void commit() {
    ptx::commit_copies();
    a_.advance();
#pragma unroll
    for (LoaderOfB& b : b_) b.advance();
    depth_ -= kDepth;
    writes_ = after(writes_);
  }

  unsigned memory_;
  /// Where the stage that is read starts, and the one that is filled.
  unsigned reads_ = 0, writes_ = 0;
  /// The items along K from that one to the end of the work item.
  int depth_;
  LoaderOfA a_;
  LoaderOfB b_[Config::kWeights];
};

}  // namespace kernlet::gemm
