// Loads a compound epilogue's operands into registers, with their own types and any width.
//
// `open` reads what is small, and may come long before the accumulators are ready. `fetch` reads
// kFetchedGroups groups, and `get` gives one row of one. Every index must be known at compile time,
// once loops are unrolled.
#pragma once

#include <kernlet/gemm/epilogue/compound.cuh>
#include <kernlet/gemm/epilogue/fragment.cuh>

namespace kernlet::gemm {

template <class Operand, int kBands, int kGroups>
struct Loader;

template <int kIndex, int kItemsPerPair, int kBands, int kGroups>
struct Loader<Operand<kIndex, Number, kItemsPerPair>, kBands, kGroups> {
  __device__ void open(const TensorArg* operands, const WarpRegion&) {
    value = operands[kIndex].value;
  }
  __device__ void fetch(const TensorArg*, const WarpRegion&, int, int) {}
  __device__ Uniform<float> get(int, int, int) const { return {value}; }
  float value;
};

template <int kIndex, int kItemsPerPair, int kBands, int kGroups>
struct Loader<Operand<kIndex, Integer, kItemsPerPair>, kBands, kGroups> {
  __device__ void open(const TensorArg* operands, const WarpRegion&) {
    value = reinterpret_cast<Index>(operands[kIndex].data);
  }
  __device__ void fetch(const TensorArg*, const WarpRegion&, int, int) {}
  __device__ Uniform<Index> get(int, int, int) const { return {value}; }
  Index value;
};

template <int kIndex, class T, int kItemsPerPair, int kBands, int kGroups>
struct Loader<Operand<kIndex, PerRow<T>, kItemsPerPair>, kBands, kGroups> {
  __device__ void open(const TensorArg* operands, const WarpRegion& region) {
#pragma unroll
    for (int i = 0; i < 2 * kBands; ++i)
      items[i] = *address<const T>(operands[kIndex], region.row_of(i / 2, i % 2));
  }
  __device__ void fetch(const TensorArg*, const WarpRegion&, int, int) {}
  __device__ Uniform<T> get(int band, int, int half) const { return {items[2 * band + half]}; }
  T items[2 * kBands];
};

/// A thread's items of one pair of columns, in `kRows` rows: both of its own, or one that serves
/// for all. They stay packed until `get`, since to unpack them is to wait for them.
template <int kIndex, class T, int kItemsPerPair, int kRows, int kBands, int kGroups>
struct PairLoader {
  using Bits = PackedItems<T, kItemsPerPair>;

  __device__ void open(const TensorArg* operands, const WarpRegion& region) {
    const TensorArg& operand = operands[kIndex];
    const Index offsets = reinterpret_cast<Index>(operand.data) |
                          (operand.strides[0] | operand.strides[1]) * Index{sizeof(T)};
    is_aligned = operand.strides[2] == 1 && offsets % alignof(Bits) == 0 && region.columns % 2 == 0;
  }

  /// Past an edge it repeats the last row or column.
  __device__ void fetch(const TensorArg* operands, const WarpRegion& tile, int band, int first) {
    const TensorArg& operand = operands[kIndex];
    const WarpRegion region = tile.with_items_per_pair(kItemsPerPair);
    const T* origin = address<const T>(operand, region.origin);
    const auto row_at = [&](int i) {
      const int row =
          min(band * region.band_step + i % kRows * 8 + region.lane / 4, region.rows - 1);
      return kRows == 1 ? origin : origin + row * operand.strides[1];
    };
    const auto column_at = [&](int i) {
      return (4 * (first + i / kRows) + region.lane % 4) * kItemsPerPair;
    };
    Bits* next = &held[kRows * (band * kGroups + first)];
    if (kItemsPerPair > 1 && is_aligned) {
#pragma unroll
      for (int i = 0; i < kRows * kFetchedGroups; ++i)
        next[i] = *reinterpret_cast<const Bits*>(row_at(i) +
                                                 min(column_at(i), region.columns - kItemsPerPair));
    } else {
#pragma unroll
      for (int i = 0; i < kRows * kFetchedGroups; ++i) {
        Items<T, kItemsPerPair> pair;
#pragma unroll
        for (int j = 0; j < kItemsPerPair; ++j)
          pair.items[j] = row_at(i)[min(column_at(i) + j, region.columns - 1) * operand.strides[2]];
        next[i] = bits_as<Bits>(pair);
      }
    }
  }

  __device__ Items<T, kItemsPerPair> get(int band, int group, int half) const {
    return bits_as<Items<T, kItemsPerPair>>(held[kRows * (band * kGroups + group) + half % kRows]);
  }

  bool is_aligned;
  /// Only those between `fetch` and `get` take registers.
  Bits held[kRows * kBands * kGroups];
};

template <int kIndex, class T, int kItemsPerPair, int kBands, int kGroups>
struct Loader<Operand<kIndex, PerColumn<T>, kItemsPerPair>, kBands, kGroups>
    : PairLoader<kIndex, T, kItemsPerPair, 1, kBands, kGroups> {};

template <int kIndex, class T, int kItemsPerPair, int kBands, int kGroups>
struct Loader<Operand<kIndex, PerItem<T>, kItemsPerPair>, kBands, kGroups>
    : PairLoader<kIndex, T, kItemsPerPair, 2, kBands, kGroups> {};

/// The registers that one group of an operand takes between `fetch` and `get`.
template <class Operand>
constexpr int kGroupRegisters = 0;
template <int kIndex, class T, int kItemsPerPair>
constexpr int kGroupRegisters<Operand<kIndex, PerColumn<T>, kItemsPerPair>> =
    (sizeof(T) * kItemsPerPair + 3) / 4;
template <int kIndex, class T, int kItemsPerPair>
constexpr int kGroupRegisters<Operand<kIndex, PerItem<T>, kItemsPerPair>> =
    2 * kGroupRegisters<Operand<kIndex, PerColumn<T>, kItemsPerPair>>;

}  // namespace kernlet::gemm
