// cooperative_groups.h: the thread block, groups within a warp, and the grid's indices.
#pragma once

namespace cooperative_groups {

/// The block, or some lanes of a warp.
class thread_group {
 public:
  /// With no lanes, it is the block.
  explicit thread_group(unsigned kl_lanes = 0) : kl_lanes_(kl_lanes) {}

  unsigned num_threads() const {
    return kl_lanes_ ? __popc(kl_lanes_) : blockDim.x * blockDim.y * blockDim.z;
  }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const {
    return kl_lanes_ ? __popc(kl_lanes_ & ((1U << kernlet_host::kl_lane()) - 1))
                     : kernlet_host::kl_rank();
  }
  void sync() const { kl_lanes_ ? __syncwarp(kl_lanes_) : __syncthreads(); }

  unsigned kl_mask() const { return kl_lanes_; }
  /// The lanes of this thread's tile, if the group is cut into tiles of that size.
  unsigned kl_tile(unsigned kl_size) const {
    if (!kl_lanes_) return ~0U >> (32 - kl_size) << (kernlet_host::kl_lane() & -kl_size);
    unsigned kl_tile = 0;
    for (unsigned kl_i = thread_rank() & -kl_size; kl_size-- > 0 && kl_i < size(); ++kl_i)
      kl_tile |= 1U << kl_lane_of(kl_i);
    return kl_tile;
  }
  unsigned kl_lane_of(unsigned kl_rank) const {
    unsigned kl_left = kl_lanes_;
    for (; kl_rank > 0; --kl_rank) kl_left &= kl_left - 1;
    return __builtin_ctz(kl_left);
  }

 private:
  unsigned kl_lanes_;
};

struct thread_block : thread_group {
  thread_block() : thread_group(0) {}
  static void sync() { __syncthreads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

inline thread_block this_thread_block() { return {}; }

/// Any lanes of a warp. Ranks and the bits of results count the group's own lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned kl_lanes, unsigned kl_index = 0, unsigned kl_count = 1)
      : thread_group(kl_lanes), kl_index_(kl_index), kl_count_(kl_count) {}

  unsigned meta_group_rank() const { return kl_index_; }
  unsigned meta_group_size() const { return kl_count_; }

  template <class KlT>
  KlT shfl(KlT kl_v, unsigned kl_rank) const {
    return kernlet_host::kl_shuffle(kl_mask(), kl_v, kl_lane_of(kl_rank % size()));
  }
  template <class KlT>
  KlT shfl_up(KlT kl_v, unsigned kl_n) const {
    return shfl(kl_v, thread_rank() - (kl_n <= thread_rank() ? kl_n : 0));
  }
  template <class KlT>
  KlT shfl_down(KlT kl_v, unsigned kl_n) const {
    return shfl(kl_v, thread_rank() + (kl_n < size() - thread_rank() ? kl_n : 0));
  }
  template <class KlT>
  unsigned match_any(KlT kl_v) const {
    return kl_by_rank(__match_any_sync(kl_mask(), kl_v));
  }
  template <class KlT>
  unsigned match_all(KlT kl_v, int& kl_all) const {
    return kl_by_rank(__match_all_sync(kl_mask(), kl_v, &kl_all));
  }

  unsigned ballot(int kl_p) const { return kl_by_rank(__ballot_sync(kl_mask(), kl_p)); }
  int any(int kl_p) const { return __any_sync(kl_mask(), kl_p); }
  int all(int kl_p) const { return __all_sync(kl_mask(), kl_p); }

 private:
  unsigned kl_by_rank(unsigned kl_lanes) const {
    unsigned kl_bits = 0;
    for (unsigned kl_i = 0, kl_left = kl_mask(); kl_left; ++kl_i, kl_left &= kl_left - 1)
      kl_bits |= (kl_lanes >> __builtin_ctz(kl_left) & 1) << kl_i;
    return kl_bits;
  }

  unsigned kl_index_;
  unsigned kl_count_;
};

inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

inline coalesced_group tiled_partition(const thread_group& kl_parent, unsigned kl_size) {
  assert(kl_size > 0 && kl_size <= 32 && (kl_size & (kl_size - 1)) == 0);
  return coalesced_group(kl_parent.kl_tile(kl_size), kl_parent.thread_rank() / kl_size,
                         (kl_parent.size() + kl_size - 1) / kl_size);
}

template <class KlLabel>
coalesced_group labeled_partition(const coalesced_group& kl_parent, KlLabel kl_label) {
  const unsigned kl_lanes = __match_any_sync(kl_parent.kl_mask(), kl_label);
  const unsigned kl_first = kl_lanes & -kl_lanes;
  const unsigned kl_firsts =
      __ballot_sync(kl_parent.kl_mask(), kl_first >> kernlet_host::kl_lane() == 1);
  return coalesced_group(kl_lanes, __popc(kl_firsts & (kl_first - 1)), __popc(kl_firsts));
}

inline coalesced_group binary_partition(const coalesced_group& kl_parent, bool kl_p) {
  const unsigned kl_lanes = __match_any_sync(kl_parent.kl_mask(), kl_p);
  const bool kl_is_whole = kl_lanes == kl_parent.kl_mask();
  return coalesced_group(kl_lanes, !kl_is_whole && kl_p, kl_is_whole ? 1 : 2);
}

template <unsigned KlSize, class KlParent = void>
class thread_block_tile : public coalesced_group {
  static_assert(KlSize <= 32, "kernlet: a tile of more than 32 threads needs a GPU");
  static_assert(KlSize > 0 && (KlSize & (KlSize - 1)) == 0, "a tile's size is a power of two");

 public:
  explicit thread_block_tile(const thread_group& kl_parent)
      : coalesced_group(thread_group().kl_tile(KlSize), kl_parent.thread_rank() / KlSize,
                        (kl_parent.size() + KlSize - 1) / KlSize) {}
  template <class KlOther>
  thread_block_tile(const thread_block_tile<KlSize, KlOther>& kl_tile) : coalesced_group(kl_tile) {}

  static constexpr unsigned num_threads() { return KlSize; }
  static constexpr unsigned size() { return KlSize; }
  static unsigned thread_rank() { return kernlet_host::kl_rank() % KlSize; }

#define KERNLET_SHUFFLE(kl_name)                              \
  template <class KlT>                                        \
  KlT kl_name(KlT kl_v, int kl_n) const {                     \
    return __##kl_name##_sync(kl_mask(), kl_v, kl_n, KlSize); \
  }
  KERNLET_SHUFFLE(shfl)
  KERNLET_SHUFFLE(shfl_up)
  KERNLET_SHUFFLE(shfl_down)
  KERNLET_SHUFFLE(shfl_xor)
#undef KERNLET_SHUFFLE
};

template <unsigned KlSize, class KlParent>
thread_block_tile<KlSize, KlParent> tiled_partition(const KlParent& kl_parent) {
  return thread_block_tile<KlSize, KlParent>(kl_parent);
}

inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_group()); }

struct grid_group {
  using KlCount = unsigned long long;
  static KlCount num_blocks() { return KlCount{gridDim.x} * gridDim.y * gridDim.z; }
  static KlCount block_rank() {
    return (KlCount{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static KlCount num_threads() { return num_blocks() * thread_group().size(); }
  static KlCount size() { return num_threads(); }
  static KlCount thread_rank() {
    return block_rank() * thread_group().size() + kernlet_host::kl_rank();
  }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  [[gnu::error("kernlet: grid-wide sync needs a GPU")]] static void sync();
};

inline grid_group this_grid() { return {}; }

template <class KlGroup>
void sync(const KlGroup& kl_group) {
  kl_group.sync();
}

#define KERNLET_OPERATION(kl_name, kl_result)                      \
  template <class KlT>                                             \
  struct kl_name {                                                 \
    KlT operator()(KlT kl_a, KlT kl_b) const { return kl_result; } \
  };
KERNLET_OPERATION(plus, kl_a + kl_b)
KERNLET_OPERATION(less, kl_b < kl_a ? kl_b : kl_a)
KERNLET_OPERATION(greater, kl_a < kl_b ? kl_b : kl_a)
KERNLET_OPERATION(bit_and, (kl_a & kl_b))
KERNLET_OPERATION(bit_or, kl_a | kl_b)
KERNLET_OPERATION(bit_xor, kl_a ^ kl_b)
#undef KERNLET_OPERATION

#define KERNLET_FOLD(kl_name, kl_end)                                       \
  template <class KlT, class KlOp = plus<KlT>>                              \
  KlT kl_name(const coalesced_group& kl_group, KlT kl_v, KlOp kl_op = {}) { \
    return kernlet_host::kl_fold(kl_group.kl_mask(), kl_v, kl_op, kl_end);  \
  }
KERNLET_FOLD(reduce, 32)
KERNLET_FOLD(inclusive_scan, kernlet_host::kl_lane() + 1)
KERNLET_FOLD(exclusive_scan, kernlet_host::kl_lane())
#undef KERNLET_FOLD

}  // namespace cooperative_groups
