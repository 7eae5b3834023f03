// Reductions and scans of a block or a warp. Each thread writes its value, the first thread works
// through them in order, and each thread reads its result.
#pragma once

namespace kernlet_host {

/// `KlThreads` are a block's, or those of one logical warp.
template <class KlT, int KlThreads, bool KlIsBlock>
class KlCollective {
 public:
  // The values are kept elsewhere. A kernel may have sized its shared memory for CUB's own storage,
  // or let warps share it, which works on a GPU.
  struct TempStorage {};

  KlCollective() = default;
  explicit KlCollective(TempStorage&) {}

 protected:
  static int kl_own() { return KlIsBlock ? kl_rank() : kl_lane() % KlThreads; }

  /// Runs `kl_work` in each thread, on all the threads' values. They stay readable until this
  /// thread's next collective.
  template <class KlWork>
  KlT* kl_gather(const KlT& kl_value, KlWork kl_work) {
    // Bytes, since an item may have a constructor. A worker runs one warp at a time between
    // barriers, so the warps share them.
    alignas(KlT) static __shared__ unsigned char
        kl_bytes[(KlIsBlock ? KlThreads + 1 : 32) * sizeof(KlT)];
    KlT* kl_all = reinterpret_cast<KlT*>(kl_bytes) + (KlIsBlock ? 0 : kl_lane() - kl_own());
    kl_sync();
    __builtin_memcpy(static_cast<void*>(kl_all + kl_own()), &kl_value, sizeof(KlT));
    kl_sync();
    kl_work(kl_all);
    kl_sync();
    return kl_all;
  }

  template <class KlOp, int KlItems>
  static KlT kl_fold_own(const KlT (&kl_in)[KlItems], KlOp& kl_op) {
    KlT kl_total = kl_in[0];
    for (int kl_i = 1; kl_i < KlItems; ++kl_i) kl_total = kl_op(kl_total, kl_in[kl_i]);
    return kl_total;
  }

  static void kl_sync() {
    if (KlIsBlock) return __syncthreads();
    __syncwarp(~0U >> (32 - min(KlThreads, 32)) << (kl_lane() - kl_own()));
  }
};

template <class KlT, int KlThreads, bool KlIsBlock>
class KlReduce : public KlCollective<KlT, KlThreads, KlIsBlock> {
 public:
  using KlReduce::KlCollective::KlCollective;

  /// As on a GPU, only the first thread gets the result.
  template <class KlOp>
  KlT Reduce(KlT kl_value, KlOp kl_op, int kl_valid = KlThreads) {
    this->kl_gather(kl_value, [&](const KlT* kl_all) {
      for (int kl_i = 1; this->kl_own() == 0 && kl_i < min(kl_valid, KlThreads); ++kl_i)
        kl_value = kl_op(kl_value, kl_all[kl_i]);
    });
    return kl_value;
  }
  template <int KlItems, class KlOp>
  KlT Reduce(const KlT (&kl_in)[KlItems], KlOp kl_op) {
    return Reduce(this->kl_fold_own(kl_in, kl_op), kl_op);
  }

#define KERNLET_REDUCTION(kl_name)                      \
  KlT kl_name(KlT kl_value, int kl_valid = KlThreads) { \
    return Reduce(kl_value, cub::kl_name(), kl_valid);  \
  }                                                     \
  template <int KlItems>                                \
  KlT kl_name(const KlT(&kl_in)[KlItems]) {             \
    return Reduce(kl_in, cub::kl_name());               \
  }
  KERNLET_REDUCTION(Sum)
  KERNLET_REDUCTION(Max)
  KERNLET_REDUCTION(Min)
#undef KERNLET_REDUCTION
};

/// An input is one item or an array of them. The last argument of a scan may receive the aggregate,
/// or be a callback that gets it and gives the prefix.
template <class KlT, int KlThreads, bool KlIsBlock>
class KlScan : public KlCollective<KlT, KlThreads, KlIsBlock> {
  template <class KlOp>
  static constexpr bool kl_is_op = std::is_invocable_v<KlOp&, KlT&, KlT&>;

 public:
  using KlScan::KlCollective::KlCollective;

  template <class KlIn, class KlOut, class... KlLast>
  void InclusiveSum(const KlIn& kl_in, KlOut& kl_out, KlLast&... kl_last) {
    kl_scan<true>(kl_in, kl_out, nullptr, cub::Sum(), kl_last...);
  }
  template <class KlIn, class KlOut, class... KlLast>
  void ExclusiveSum(const KlIn& kl_in, KlOut& kl_out, KlLast&... kl_last) {
    const KlT kl_zero{};
    kl_scan<false>(kl_in, kl_out, &kl_zero, cub::Sum(), kl_last...);
  }

#define KERNLET_SCAN(kl_name, kl_is_inclusive)                                               \
  template <class KlIn, class KlOut, class KlOp, class... KlLast>                            \
  std::enable_if_t<kl_is_op<KlOp>> kl_name(const KlIn& kl_in, KlOut& kl_out, KlOp kl_op,     \
                                           KlLast&... kl_last) {                             \
    kl_scan<kl_is_inclusive>(kl_in, kl_out, nullptr, kl_op, kl_last...);                     \
  }                                                                                          \
  template <class KlIn, class KlOut, class KlOp, class... KlLast>                            \
  std::enable_if_t<kl_is_op<KlOp>> kl_name(const KlIn& kl_in, KlOut& kl_out, KlT kl_initial, \
                                           KlOp kl_op, KlLast&... kl_last) {                 \
    kl_scan<kl_is_inclusive>(kl_in, kl_out, &kl_initial, kl_op, kl_last...);                 \
  }
  KERNLET_SCAN(InclusiveScan, true)
  KERNLET_SCAN(ExclusiveScan, false)
#undef KERNLET_SCAN

  KlT Broadcast(KlT kl_value, unsigned kl_source) {
    return this->kl_gather(kl_value, [](KlT*) {})[kl_source];
  }

 private:
  template <bool kl_is_inclusive, class KlOp, class... KlLast>
  void kl_scan(const KlT& kl_in, KlT& kl_out, const KlT* kl_initial, KlOp kl_op,
               KlLast&... kl_last) {
    KlT kl_items[1] = {kl_in};
    kl_scan<kl_is_inclusive>(kl_items, kl_items, kl_initial, kl_op, kl_last...);
    kl_out = kl_items[0];
  }

  template <bool kl_is_inclusive, int KlItems, class KlOp, class... KlLast>
  void kl_scan(const KlT (&kl_in)[KlItems], KlT (&kl_out)[KlItems], const KlT* kl_initial,
               KlOp kl_op, KlLast&... kl_last) {
    constexpr bool kl_has_callback = (!std::is_same_v<KlLast, KlT> || ...);
    const int kl_own = this->kl_own();
    const KlT* kl_all = this->kl_gather(this->kl_fold_own(kl_in, kl_op), [&](KlT* kl_sums) {
      for (int kl_i = 1; kl_own == 0 && kl_i < KlThreads; ++kl_i)
        kl_sums[kl_i] = kl_op(kl_sums[kl_i - 1], kl_sums[kl_i]);
      // The whole first warp calls it, and the first thread's answer counts.
      if constexpr (kl_has_callback) {
        if (kl_own >= 32) return;
        __syncwarp();
        const KlT kl_prefix = (kl_last(kl_sums[KlThreads - 1]), ...);
        if (kl_own == 0) kl_sums[KlThreads] = kl_prefix;
      }
    });
    if constexpr (kl_has_callback) {
      kl_initial = kl_all + KlThreads;
    } else {
      ((kl_last = kl_all[KlThreads - 1]), ...);
    }

    // With no initial value, the first item of an exclusive scan is undefined.
    bool kl_has_prefix = kl_initial || kl_own > 0;
    KlT kl_prefix = kl_own > 0 ? kl_all[kl_own - 1] : kl_initial ? *kl_initial : kl_in[0];
    if (kl_initial && kl_own > 0) kl_prefix = kl_op(*kl_initial, kl_prefix);
    for (int kl_i = 0; kl_i < KlItems; ++kl_i, kl_has_prefix = true) {
      const KlT kl_next = kl_has_prefix ? KlT(kl_op(kl_prefix, kl_in[kl_i])) : kl_in[kl_i];
      kl_out[kl_i] = kl_is_inclusive ? kl_next : kl_prefix;
      kl_prefix = kl_next;
    }
  }
};

}  // namespace kernlet_host

namespace cub {

template <class KlT, int KlX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int KlY = 1,
          int KlZ = 1, int = 0>
using BlockReduce = kernlet_host::KlReduce<KlT, KlX * KlY * KlZ, true>;
template <class KlT, int KlX, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int KlY = 1, int KlZ = 1,
          int = 0>
using BlockScan = kernlet_host::KlScan<KlT, KlX * KlY * KlZ, true>;
template <class KlT, int KlThreads = 32, int = 0>
using WarpReduce = kernlet_host::KlReduce<KlT, KlThreads, false>;
template <class KlT, int KlThreads = 32, int = 0>
using WarpScan = kernlet_host::KlScan<KlT, KlThreads, false>;

}  // namespace cub
