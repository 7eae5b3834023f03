// Turns 4-bit codes into the registers of an MMA's 16-bit operand.
#pragma once

#include <kernlet/gemm/packed/layout.cuh>
#include <kernlet/ptx/matrix.cuh>
#include <kernlet/ptx/thread.cuh>

namespace kernlet::gemm {

/// For one group of columns, in the four rows that a thread decodes. They are 8 rows apart.
template <class T, class Packing>
class Decoder {
 public:
  /// `tile` has a tile of scales from its first group, and the first row is `row` in it.
  __device__ __forceinline__ void load(const char* tile, int row, int group) {
    const auto read = [&](auto example, int offset) {
      using Four = Items<decltype(example), 4>;
      return bits_as<Four>(*reinterpret_cast<const Words<sizeof(Four)>*>(tile + offset));
    };
    if constexpr (Packing::kIsPlain) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const char magnitude = tile[Packing::scale_offset(row + 8 * i, group)] & 0x7F;
        scales_[i] = twice(bits_as<Scale>(magnitude));
      }
    } else {
      const auto scales = read(Scale{}, Packing::scale_offset(row, group));
#pragma unroll
      for (int i = 0; i < 4; ++i) scales_[i] = twice(scales[i]);
    }
    if constexpr (Packing::kHasZeroPoints) {
      const auto bytes = read(uchar1{}, Packing::zero_point_offset(row, group));
#pragma unroll
      for (int i = 0; i < 4; ++i) zero_points_[i] = bytes[i].x;
    }
  }

  /// Every code then gives 0.
  __device__ __forceinline__ void clear_if(bool condition) {
#pragma unroll
    for (unsigned& scale : scales_) scale = condition ? 0 : scale;
  }

  /// Nibbles `pair` and `pair + 4` of a word of the `i`-th row.
  __device__ __forceinline__ unsigned operator()(int i, unsigned word, int pair) const {
    Two values;
    if constexpr (Packing::kIsFloat) {
      // The code's exponent becomes the low bits of T's, and a multiplication corrects its bias.
      constexpr int kLowest = kIsHalf ? 9 : 6;
      constexpr unsigned kBias = kIsHalf ? 0x7400 : 0x7E80;
      const unsigned sign = moved(word, 4 * pair, 12) & 0x8000 * kBoth;
      const unsigned bits =
          ptx::and_or(moved(word, 4 * pair, kLowest), (7 << kLowest) * kBoth, sign);
      values = __hmul2(bits_as<Two>(bits), bits_as<Two>(kBias * kBoth));
    } else {
      // In this number the last bit of the mantissa counts 1.
      constexpr unsigned kOffset = (kIsHalf ? 0x6400 : 0x4300) * kBoth;
      const unsigned zero = Packing::kHasZeroPoints ? zero_points_[i] : Packing::kUsualZeroPoint;
      values = __hsub2(bits_as<Two>(ptx::and_or(word >> 4 * pair, 15 * kBoth, kOffset)),
                       bits_as<Two>(kOffset + zero * kBoth));
    }
    return bits_as<unsigned>(__hmul2(values, bits_as<Two>(scales_[i])));
  }

 private:
  using Scale = typename Packing::Scale;
  using Two = decltype(round_two(T{}, {}));
  /// A product with this has 16 bits in both halves of a word.
  static constexpr unsigned kBoth = 0x10001;

  __device__ static constexpr bool is_half(const __half*) { return true; }
  __device__ static constexpr bool is_half(const __nv_bfloat16*) { return false; }
  static constexpr bool kIsHalf = is_half(static_cast<const T*>(nullptr));

  __device__ static unsigned moved(unsigned word, int from, int to) {
    return from < to ? word << (to - from) : word >> (from - to);
  }

  __device__ static unsigned twice(T scale) { return bits_as<unsigned short>(scale) * kBoth; }
  template <class Other>
  __device__ static unsigned twice(Other scale) {
    const auto x = static_cast<float>(scale);
    return bits_as<unsigned>(round_two(T{}, {x, x}));
  }
  /// It is bfloat16's exponent. The least gives 0, and NaN's gives an infinity.
  __device__ static unsigned twice(PowerOfTwo scale) {
    return kIsHalf ? twice(static_cast<float>(scale)) : scale.code * (kBoth << 7);
  }

  unsigned scales_[4], zero_points_[4];
};

/// One weight's part of a stage. Its codes have a row for each of the tile's columns, in TMA's
/// swizzle. Each warpgroup has one tile of its scales.
template <class Config>
struct PackedTile {
  static constexpr int kColumns = Config::kKBlocks * kPackedColumnUnit;
  static constexpr int kRowBytes = kColumns / 2;
  static constexpr int kScaleBytes =
      (((kColumns - 1) >> Config::kLogGroup) + 1) * Config::B::kRecordBytes;
  static_assert(kColumns % 128 == 0 && Config::kN == Config::kWarpgroups * kScaleTileRows);

  /// Of 16 bytes, which are one run.
  __device__ static int offset_of(int row, int run) {
    return row * kRowBytes + (run ^ row * kRowBytes / 128 % (kRowBytes / 16)) * 16;
  }
};

/// Decodes a warp's 32 columns of one weight, a run at a time. A k-block's two runs come in order.
template <class Config>
class WarpDecoder {
 public:
  /// The columns start at `left` in the tile. `depth` counts the items from the k-block to the end
  /// of K. It calls `put(slice, octet, half, registers)` for each 16 items of the k-block, each 8
  /// columns and each 8 of those items.
  template <class Put>
  __device__ __forceinline__ void decode(unsigned codes, unsigned scales, int left, int k_block,
                                         int run, int depth, const Put& put) {
    const int lane = threadIdx.x % 32;
    unsigned words[4];
    ptx::load_matrices(words, codes + Tile::offset_of(left + lane, 2 * k_block + run));
    const char* tile = ptx::shared_pointer(scales + left / kScaleTileRows * Tile::kScaleBytes);
    const int row = left % kScaleTileRows + lane / 4;
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      const int slice = 2 * run + step;
      // In the plain layout a word is half of one group, and the scales' padding may be NaN.
      if (Packing::kIsPlain && step == 0) {
        decoder_.load(tile, row, 4 * k_block + 2 * run + lane % 4 / 2);
        decoder_.clear_if(run > 0 && depth <= kPackedRun);
      } else if (!Packing::kIsPlain && 16 * slice % (1U << Config::kLogGroup) == 0) {
        decoder_.load(tile, row, (kPackedColumnUnit * k_block + 16 * slice) >> Config::kLogGroup);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i)
        put(slice, i / 2, i % 2, decoder_(i / 2, words[i / 2], 2 * step + i % 2));
    }
  }

 private:
  using Packing = typename Config::B;
  using Tile = PackedTile<Config>;

  Decoder<typename Config::A, Packing> decoder_;
};

}  // namespace kernlet::gemm
