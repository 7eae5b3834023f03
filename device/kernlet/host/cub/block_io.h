// cub::BlockLoad and cub::BlockStore.
#pragma once

namespace kernlet_host {

template <class KlT, int KlThreads, int KlItems, bool KlIsStriped>
struct KlBlockTransfer {
  struct TempStorage {};
  KlBlockTransfer() = default;
  explicit KlBlockTransfer(TempStorage&) {}

  template <class KlFrom>
  void Load(KlFrom kl_from, KlT (&kl_items)[KlItems], int kl_valid = KlThreads * KlItems) {
    for (int kl_i = 0; kl_i < KlItems; ++kl_i) {
      if (kl_place(kl_i) < kl_valid) kl_items[kl_i] = kl_from[kl_place(kl_i)];
    }
  }
  template <class KlFrom, class KlDefault>
  void Load(KlFrom kl_from, KlT (&kl_items)[KlItems], int kl_valid, KlDefault kl_default) {
    for (KlT& kl_item : kl_items) kl_item = kl_default;
    Load(kl_from, kl_items, kl_valid);
  }

  template <class KlTo>
  void Store(KlTo kl_to, KlT (&kl_items)[KlItems], int kl_valid = KlThreads * KlItems) {
    for (int kl_i = 0; kl_i < KlItems; ++kl_i) {
      if (kl_place(kl_i) < kl_valid) kl_to[kl_place(kl_i)] = kl_items[kl_i];
    }
  }

  static int kl_place(int kl_i) {
    return KlIsStriped ? kl_i * KlThreads + kl_rank() : kl_rank() * KlItems + kl_i;
  }
};

}  // namespace kernlet_host

namespace cub {

template <class KlT, int KlX, int KlItems, BlockLoadAlgorithm KlHow = BLOCK_LOAD_DIRECT,
          int KlY = 1, int KlZ = 1, int = 0>
using BlockLoad =
    kernlet_host::KlBlockTransfer<KlT, KlX * KlY * KlZ, KlItems, KlHow == BLOCK_LOAD_STRIPED>;
template <class KlT, int KlX, int KlItems, BlockStoreAlgorithm KlHow = BLOCK_STORE_DIRECT,
          int KlY = 1, int KlZ = 1, int = 0>
using BlockStore =
    kernlet_host::KlBlockTransfer<KlT, KlX * KlY * KlZ, KlItems, KlHow == BLOCK_STORE_STRIPED>;

}  // namespace cub
