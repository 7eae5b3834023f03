// cooperative_groups.h: the thread block, tiles within a warp, and the grid's indices.
#pragma once

namespace cooperative_groups {

/// The block, or a tile of up to a warp.
class thread_group {
 public:
  explicit thread_group(unsigned kl_tile = 0) : kl_tile_(kl_tile) {}

  unsigned num_threads() const {
    return kl_tile_ ? kl_tile_ : blockDim.x * blockDim.y * blockDim.z;
  }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const { return kernlet_host::kl_rank() % num_threads(); }
  void sync() const { kl_tile_ ? __syncwarp(kl_mask()) : __syncthreads(); }

  unsigned kl_first_lane() const { return kernlet_host::kl_lane() & -kl_tile_; }
  unsigned kl_mask() const { return ~0U >> (32 - kl_tile_) << kl_first_lane(); }

 private:
  unsigned kl_tile_;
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

template <unsigned KlSize, class KlParent = void>
class thread_block_tile : public thread_group {
  static_assert(KlSize <= 32, "kernlet: a tile of more than 32 threads needs a GPU");
  static_assert(KlSize > 0 && (KlSize & (KlSize - 1)) == 0, "a tile's size is a power of two");

 public:
  explicit thread_block_tile(const thread_group& kl_parent)
      : thread_group(KlSize), kl_parent_(kl_parent) {}
  template <class KlOther>
  thread_block_tile(const thread_block_tile<KlSize, KlOther>& kl_tile)
      : thread_block_tile(kl_tile.kl_parent_) {}

  static constexpr unsigned num_threads() { return KlSize; }
  static constexpr unsigned size() { return KlSize; }
  unsigned meta_group_rank() const { return kl_parent_.thread_rank() / KlSize; }
  unsigned meta_group_size() const { return (kl_parent_.size() + KlSize - 1) / KlSize; }

  template <class KlT>
  KlT shfl(KlT kl_v, int kl_n) const {
    return __shfl_sync(kl_mask(), kl_v, kl_n, KlSize);
  }
  template <class KlT>
  KlT shfl_up(KlT kl_v, int kl_n) const {
    return __shfl_up_sync(kl_mask(), kl_v, kl_n, KlSize);
  }
  template <class KlT>
  KlT shfl_down(KlT kl_v, int kl_n) const {
    return __shfl_down_sync(kl_mask(), kl_v, kl_n, KlSize);
  }
  template <class KlT>
  KlT shfl_xor(KlT kl_v, int kl_n) const {
    return __shfl_xor_sync(kl_mask(), kl_v, kl_n, KlSize);
  }
  template <class KlT>
  unsigned match_any(KlT kl_v) const {
    return __match_any_sync(kl_mask(), kl_v) >> kl_first_lane();
  }

  unsigned ballot(int kl_p) const { return __ballot_sync(kl_mask(), kl_p) >> kl_first_lane(); }
  int any(int kl_p) const { return __any_sync(kl_mask(), kl_p); }
  int all(int kl_p) const { return __all_sync(kl_mask(), kl_p); }

  thread_group kl_parent_;
};

template <unsigned KlSize, class KlParent>
thread_block_tile<KlSize, KlParent> tiled_partition(const KlParent& kl_parent) {
  return thread_block_tile<KlSize, KlParent>(kl_parent);
}

inline thread_group tiled_partition(const thread_group&, unsigned kl_size) {
  assert(kl_size > 0 && kl_size <= 32 && (kl_size & (kl_size - 1)) == 0);
  return thread_group(kl_size);
}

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

#define KERNLET_FOLD(kl_name, kl_end)                                                          \
  template <unsigned KlSize, class KlParent, class KlT, class KlOp = plus<KlT>>                \
  KlT kl_name(const thread_block_tile<KlSize, KlParent>& kl_tile, KlT kl_v, KlOp kl_op = {}) { \
    return kernlet_host::kl_fold(kl_tile.kl_mask(), kl_v, kl_op, kl_end);                      \
  }
KERNLET_FOLD(reduce, 32)
KERNLET_FOLD(inclusive_scan, kernlet_host::kl_lane() + 1)
KERNLET_FOLD(exclusive_scan, kernlet_host::kl_lane())
#undef KERNLET_FOLD

}  // namespace cooperative_groups
