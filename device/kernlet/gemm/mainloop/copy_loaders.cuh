// A thread's share of the copies that fill one matrix's part of each stage, by cp.async.
//
// A stage has the layout that TMA would give it. Whatever is outside a matrix, or past `end` along
// K, becomes zeros. A loader's `copy(i, stage, depth)` makes one of its `kCopies` copies, where
// `depth` counts the items from the stage to the end. Its `advance()` moves on to the next stage.
// Rows are less than 2^32 bytes apart.
#pragma once

#include <kernlet/gemm/mainloop/accumulators.cuh>
#include <kernlet/gemm/mainloop/decode.cuh>
#include <kernlet/gemm/matrix.cuh>
#include <kernlet/ptx/copy.cuh>

namespace kernlet::gemm {

/// Of 16 bytes in a line of a k-block.
__device__ inline int swizzled_offset(int line, int piece) {
  return line * kKBlockBytes + (piece ^ line % 8) * 16;
}

/// Eight threads take each row.
template <class Config, int kRows, bool kGathers>
class KMajorLoader {
 public:
  static constexpr int kRowsAtOnce = Config::kThreads / 8;
  static constexpr int kSteps = (kRows + kRowsAtOnce - 1) / kRowsAtOnce;
  static constexpr int kCopies = Config::kKBlocks * kSteps;
  static constexpr int kBytes = Config::kKBlocks * kRows * kKBlockBytes;

  /// The tile's first item is at `first`. The matrix's rows end at `rows`.
  __device__ __forceinline__ void open(const KernletMatrix& matrix, const Coord& first,
                                       Index rows) {
    const Index row = first.row + threadIdx.x / 8;
    rows_ = static_cast<int>(min(rows - row, Index{kRows} - threadIdx.x / 8));
    pitch_ = matrix.values.strides[1] * Config::kItemBytes;
    next_ = reinterpret_cast<const char*>(address<const typename Config::A>(
                matrix.values, {first.batch, kGathers ? 0 : row, first.column})) +
            threadIdx.x % 8 * 16;
#pragma unroll
    for (int i = 0; i < kSteps && kGathers; ++i)
      sources_[i] = i * kRowsAtOnce < rows_
                        ? static_cast<int>(source_row(matrix, row + i * kRowsAtOnce))
                        : -1;
  }

  __device__ __forceinline__ void copy(int i, unsigned stage, int depth) const {
    if (kRows < kRowsAtOnce && threadIdx.x >= 8 * kRows) return;
    const int step = i % kSteps;
    const int byte = i / kSteps * kKBlockBytes;
    const int row = kGathers ? sources_[step] : step * kRowsAtOnce;
    const bool is_inside =
        (kGathers ? row >= 0 : row < rows_) &&
        static_cast<int>(byte + threadIdx.x % 8 * 16) / Config::kItemBytes < depth;
    ptx::copy_async(stage + byte * kRows + step * kRowsAtOnce * kKBlockBytes +
                        swizzled_offset(threadIdx.x / 8, threadIdx.x % 8),
                    ptx::offset_by(next_, row, pitch_) + byte, is_inside);
  }

  __device__ void advance() { next_ += Config::kKBlocks * kKBlockBytes; }

 private:
  const char* next_;
  unsigned pitch_;
  /// From the thread's first row to the end.
  int rows_;
  int sources_[kSteps];
};

/// For 16-bit items, in atoms of 64 by 64. Eight threads take each place along K.
template <class Config, int kRows>
class MnMajorLoader {
 public:
  static constexpr int kLinesAtOnce = Config::kThreads / 8;
  static constexpr int kSteps = 64 / kLinesAtOnce;
  static constexpr int kCopies = kRows / 64 * kSteps;
  static constexpr int kBytes = kRows * kKBlockBytes;

  __device__ __forceinline__ void open(const KernletMatrix& matrix, const Coord& first,
                                       Index rows) {
    static_assert(kRows % 64 == 0 && Config::kKBlocks == 1);
    const Index row = first.row + threadIdx.x % 8 * 8;
    rows_ = static_cast<int>(min(rows - row, Index{kRows}));
    pitch_ = 2 * matrix.values.strides[2];
    next_ = reinterpret_cast<const char*>(address<const unsigned short>(
        matrix.values, {first.batch, row, first.column + threadIdx.x / 8}));
  }

  __device__ __forceinline__ void copy(int i, unsigned stage, int depth) const {
    const int atom = i % (kRows / 64);
    const int line = i / (kRows / 64) * kLinesAtOnce;
    ptx::copy_async(stage + atom * kAtomBytes + line * kKBlockBytes +
                        swizzled_offset(threadIdx.x / 8, threadIdx.x % 8),
                    ptx::offset_by(next_, line, pitch_) + atom * kKBlockBytes,
                    64 * atom < rows_ && static_cast<int>(line + threadIdx.x / 8) < depth);
  }

  __device__ void advance() { next_ = ptx::offset_by(next_, 64, pitch_); }

 private:
  const char* next_;
  unsigned pitch_;
  int rows_;
};

/// The codes come first, and then the scales.
template <class Config>
class PackedLoader {
 public:
  using Tile = PackedTile<Config>;
  static constexpr int kRuns = Tile::kRowBytes / 16;
  static constexpr int kRowsAtOnce = Config::kThreads / kRuns;
  static constexpr int kCodeCopies = Config::kN / kRowsAtOnce;
  /// Each warpgroup copies its own tile of scales.
  static constexpr int kCopies = kCodeCopies + (Tile::kScaleBytes / 16 + 127) / 128;
  static constexpr int kCodeBytes = Config::kN * Tile::kRowBytes;
  static constexpr int kBytes = kCodeBytes + Config::kWarpgroups * Tile::kScaleBytes;

  __device__ __forceinline__ void open(const KernletPackedMatrix& matrix, const Coord& first) {
    const TensorArg& codes = matrix.codes;
    const Index row = first.row + threadIdx.x / kRuns;
    const Index byte = first.column / 2 + threadIdx.x % kRuns * 16;
    rows_ = static_cast<int>(min(codes.sizes[1] - row, Index{Config::kN}));
    code_bytes_ = static_cast<int>(codes.sizes[2] - byte);
    pitch_ = codes.strides[1];
    codes_ = address<const unsigned char>(codes, {first.batch, row, byte});

    const Index tile = first.row + threadIdx.x / 128 * kScaleTileRows;
    const Index offset =
        (first.column >> Config::kLogGroup) * Config::B::kRecordBytes + threadIdx.x % 128 * 16;
    scale_bytes_ = tile < codes.sizes[1] ? static_cast<int>(matrix.tile_step - offset) : 0;
    scales_ = Config::B::tile_of(matrix, {first.batch, tile, 0}) + offset;
  }

  __device__ __forceinline__ void copy(int i, unsigned stage, int depth) const {
    if (i < kCodeCopies) {
      const int row = i * kRowsAtOnce;
      ptx::copy_async(
          stage + row * Tile::kRowBytes + Tile::offset_of(threadIdx.x / kRuns, threadIdx.x % kRuns),
          ptx::offset_by(codes_, row, pitch_), depth > 0 && row < rows_ && code_bytes_ > 0);
      return;
    }
    const int byte = (i - kCodeCopies) * 128 * 16;
    const int inside = byte + threadIdx.x % 128 * 16;
    if (inside < Tile::kScaleBytes) {
      ptx::copy_async(stage + kCodeBytes + threadIdx.x / 128 * Tile::kScaleBytes + inside,
                      scales_ + byte, depth > 0 && byte < scale_bytes_);
    }
  }

  __device__ void advance() {
    // A group that is a whole row has the same scales in each stage.
    constexpr int kStep = (Tile::kColumns >> Config::kLogGroup) * Config::B::kRecordBytes;
    codes_ += Tile::kRowBytes;
    code_bytes_ -= Tile::kRowBytes;
    scales_ += kStep;
    scale_bytes_ -= kStep;
  }

 private:
  const unsigned char *codes_, *scales_;
  unsigned pitch_;
  /// From the thread's first of each to the end.
  int rows_, code_bytes_, scale_bytes_;
};

}  // namespace kernlet::gemm
