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
  /// The bytes of those rows' scales and zero points.
  struct Record {
    Words<4 * sizeof(typename Packing::Scale)> scales;
    unsigned zero_points;
  };

  /// `tile` has a tile of scales from its first group, and the first row is `row` in it.
  __device__ __forceinline__ static Record read(const char* tile, int row, int group) {
    Record record{};
    if constexpr (Packing::kIsPlain) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        record.scales.words[0] |= (tile[Packing::scale_offset(row + 8 * i, group)] & 0x7F) << 8 * i;
    } else {
      record.scales = *reinterpret_cast<const decltype(record.scales)*>(
          tile + Packing::scale_offset(row, group));
    }
    if constexpr (Packing::kHasZeroPoints) {
      record.zero_points =
          *reinterpret_cast<const unsigned*>(tile + Packing::zero_point_offset(row, group));
    }
    return record;
  }

  /// What the sums of decoded weights must be multiplied by.
  __device__ static constexpr float factor() { return kUsesSubnormals ? 0x1p32F : 1; }

  /// Past the end of K a record may hold anything, so every code then gives 0.
  __device__ __forceinline__ void use(const Record& record, bool is_inside) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const unsigned word = is_inside ? record.scales.words[i * sizeof(Scale) / 4] : 0;
      scales_[i] = twice(bits_as<Items<Scale, 4 / sizeof(Scale)>>(word)[i % (4 / sizeof(Scale))]);
      zero_points_[i] = record.zero_points >> 8 * i & 255;
    }
  }

  /// Nibbles `pair` and `pair + 4` of a word of the `i`-th row.
  __device__ __forceinline__ unsigned operator()(int i, unsigned word, int pair) const {
    const auto scale = bits_as<Two>(scales_[i]);
    if constexpr (Packing::kIsFloat) {
      return bits_as<unsigned>(__hmul2(floats(word, pair), scale));
    } else if constexpr (kUsesSubnormals) {
      return bits_as<unsigned>(scaled_subnormals(word, pair, scale));
    } else {
      const unsigned zero = Packing::kHasZeroPoints ? zero_points_[i] : Packing::kUsualZeroPoint;
      return bits_as<unsigned>(__hmul2(integers(word, pair, zero), scale));
    }
  }

 private:
  using Scale = typename Packing::Scale;
  using Two = decltype(round_two(T{}, {}));
  /// A product with this has 16 bits in both halves of a word.
  static constexpr unsigned kBoth = 0x10001;

  __device__ static constexpr bool is_half(const __half*) { return true; }
  __device__ static constexpr bool is_half(const __nv_bfloat16*) { return false; }
  static constexpr bool kIsHalf = is_half(static_cast<const T*>(nullptr));
  static constexpr bool kUsesSubnormals =
      !kIsHalf && !Packing::kIsFloat && !Packing::kHasZeroPoints;

  /// The code's exponent becomes the low bits of T's, and a multiplication corrects its bias.
  __device__ __forceinline__ static Two floats(unsigned word, int pair) {
    constexpr int kLowest = kIsHalf ? 9 : 6;
    constexpr unsigned kBias = kIsHalf ? 0x7400 : 0x7E80;
    const unsigned sign = moved(word, 4 * pair, 12) & 0x8000 * kBoth;
    const unsigned bits = ptx::and_or(moved(word, 4 * pair, kLowest), (7 << kLowest) * kBoth, sign);
    return __hmul2(bits_as<Two>(bits), bits_as<Two>(kBias * kBoth));
  }

  /// The code goes into the mantissa of a number in which its last bit counts 1. Only float16's is
  /// long enough to take a byte's high nibble where it is.
  __device__ __forceinline__ static Two integers(unsigned word, int pair, unsigned zero) {
    const int place = kIsHalf ? pair % 2 * 4 : 0;
    const unsigned offset = (kIsHalf ? 0x6400 - (place << 10) : 0x4300) * kBoth;
    const unsigned bits = ptx::and_or(word >> (4 * pair - place), (15 << place) * kBoth, offset);
    return __hsub2(bits_as<Two>(bits), bits_as<Two>(offset + (zero << place) * kBoth));
  }

  /// A bfloat16 whose bits are a byte is that byte times 2^-133, and 8 times a scale is exact. So
  /// one FMA gives the rounded weight. It is over factor(), or else the multiplier would overflow.
  __device__ __forceinline__ static Two scaled_subnormals(unsigned word, int pair, Two scale) {
    const auto times = [&](float x) { return __hmul2(scale, round_two(T{}, {x, x})); };
    const int place = pair % 2 * 4;
    return __hfma2(bits_as<Two>(word >> (4 * pair - place) & (15 << place) * kBoth),
                   times(static_cast<float>(0x1p133 / factor()) / (1 << place)),
                   times(-Packing::kUsualZeroPoint / factor()));
  }

  __device__ static unsigned moved(unsigned word, int from, int to) {
    return from < to ? word << (to - from) : word >> (from - to);
  }

  __device__ static unsigned twice(T scale) { return bits_as<unsigned>(Two(scale, scale)); }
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

/// Decodes a warp's 32 columns of one weight's stage, a run at a time and in order. It reads each
/// run's bytes before the last one's MMAs are issued, which hides their latency.
template <class Config>
class WarpDecoder {
 public:
  static constexpr int kRuns = PackedTile<Config>::kColumns / kPackedRun;

  /// What the sums of a matrix's decoded weights must be multiplied by.
  __device__ static float factor(const KernletPackedMatrix& matrix, Index batch) {
    return factor_of(matrix, batch) * OfGroup::factor();
  }

  /// The columns start at `left` in the tile. `depth` counts the items from the stage to the end of
  /// K.
  __device__ __forceinline__ void open(unsigned codes, unsigned scales, int left, int depth) {
    const int lane = threadIdx.x % 32;
    codes_ = codes;
    own_row_ = left + lane;
    tile_ = ptx::shared_pointer(scales + left / kScaleTileRows * Tile::kScaleBytes);
    first_row_ = left % kScaleTileRows + lane / 4;
    depth_ = depth;
    fetch(0);
  }

  /// It calls `put(step, octet, half, registers)` for each 16 items of the run, each 8 columns and
  /// each 8 of those items.
  template <class Put>
  __device__ __forceinline__ void decode(int run, const Put& put) {
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      const int item = kPackedRun * run + 16 * step;
      if (starts_group(item)) decoder_.use(records_[step], item == 0 || item < depth_);
#pragma unroll
      for (int i = 0; i < 8; ++i)
        put(step, i / 2, i % 2, decoder_(i / 2, words_[i / 2], 2 * step + i % 2));
    }
    if (run + 1 < kRuns) fetch(run + 1);
  }

 private:
  using Packing = typename Config::B;
  using Tile = PackedTile<Config>;
  using OfGroup = Decoder<typename Config::A, Packing>;

  /// In the plain layout a word is half of one group, so a thread meets one group in each run.
  __device__ static constexpr bool starts_group(int item) {
    return item % (Packing::kIsPlain ? kPackedRun : 1U << Config::kLogGroup) == 0;
  }

  __device__ __forceinline__ void fetch(int run) {
    ptx::load_matrices(words_, codes_ + Tile::offset_of(own_row_, run));
    const int own_group = Packing::kIsPlain ? threadIdx.x % 4 / 2 : 0;
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      if (const int item = kPackedRun * run + 16 * step; starts_group(item))
        records_[step] = OfGroup::read(tile_, first_row_, (item >> Config::kLogGroup) + own_group);
    }
  }

  unsigned codes_;
  const char* tile_;
  /// The row whose address the lane gives to ldmatrix, and its first row in the tile of scales.
  int own_row_, first_row_;
  int depth_;
  unsigned words_[4];
  typename OfGroup::Record records_[2];
  OfGroup decoder_;
};

}  // namespace kernlet::gemm
