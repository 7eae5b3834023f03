// Stores staging tiles with ordinary instructions.
#pragma once

#include <kernlet/gemm/epilogue/staging_tile.cuh>

namespace kernlet::gemm {

/// The output may have any strides and alignment. This is fast for a row-major one, or with
/// `kColumnMajor` for the other kind.
template <class Out, bool kColumnMajor = false>
class DirectStore {
 public:
  __device__ DirectStore(const TensorArg& out, StagingTile& staging)
      : out_(out), staging_(staging) {}

  __device__ StagingTile& begin() {
    __syncwarp();
    return staging_;
  }

  /// The staging tile holds `width` columns, and lies at `top` and `left` in the region.
  __device__ __forceinline__ void end(const WarpRegion& region, int top, int left, int width) {
    __syncwarp();
    const int rows = region.rows - top;
    const int columns = min(region.columns - left, width);
    Out* first = address<Out>(out_, region.origin) + top * out_.strides[1] + left * out_.strides[2];
    if (!kColumnMajor && is_aligned(2, columns, 16)) {
      by_lines(first, rows, columns, region.lane);
    } else if (kColumnMajor && is_aligned(1, rows, 8)) {
      by_columns(first, rows, columns, region.lane);
    } else {
      by_items(first, rows, columns, region.lane);
    }
  }

 private:
  static_assert(!kColumnMajor || sizeof(Out) == 2);

  /// Whether runs of `count` items along `axis` are dense, and start and end on multiples of
  /// `bytes`.
  __device__ __forceinline__ bool is_aligned(int axis, int count, int bytes) const {
    const Index offsets = reinterpret_cast<Index>(out_.data) |
                          (out_.strides[0] | out_.strides[3 - axis] | count) * Index{sizeof(Out)};
    return out_.strides[axis] == 1 && offsets % bytes == 0;
  }

  /// For 16-bit items. A transposing read gives a lane two rows of one column from each matrix. One
  /// matrix is made of rows 0, 1, 4, 5 and so on, and the next of the rest, so a lane gets four in
  /// a run.
  __device__ __forceinline__ void by_columns(Out* first, int rows, int columns, int lane) const {
    const int row = lane % 8 / 2 * 4 + lane % 2 + lane / 8 % 2 * 2;
    uint2 pieces[8];
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      const auto source = __cvta_generic_to_shared(staging_.at<char>(row, (i + lane / 16) * 16));
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(pieces[i].x), "=r"(pieces[i].y), "=r"(pieces[i + 1].x),
                     "=r"(pieces[i + 1].y)
                   : "r"(static_cast<unsigned>(source))
                   : "memory");
    }
    Out* target = first + lane % 4 * 4 + lane / 4 * out_.strides[2];
#pragma unroll
    for (int i = 0; i < 8; ++i, target += 8 * out_.strides[2]) {
      if (lane % 4 * 4 < rows && lane / 4 + 8 * i < columns)
        *reinterpret_cast<uint2*>(target) = pieces[i];
    }
  }

  __device__ __forceinline__ void by_lines(Out* first, int rows, int columns, int lane) const {
    const int column = lane % 8 * (16 / sizeof(Out));
    uint4 pieces[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pieces[i] = *staging_.at<uint4>(lane / 8 + 4 * i, lane % 8 * 16);
    Out* target = first + lane / 8 * out_.strides[1] + column;
#pragma unroll
    for (int i = 0; i < 4; ++i, target += 4 * out_.strides[1]) {
      if (lane / 8 + 4 * i < rows && column < columns)
        *reinterpret_cast<uint4*>(target) = pieces[i];
    }
  }

  /// Neighbouring lanes write neighbouring items, in either layout.
  __device__ __forceinline__ void by_items(Out* first, int rows, int columns, int lane) const {
    constexpr unsigned kColumns = StagingTile::kRowBytes / sizeof(Out);
    const bool by_rows = out_.strides[2] == 1;
#pragma unroll 4
    for (unsigned done = 0; done < kBandRows * kColumns; done += 32) {
      const unsigned i = done + lane;
      const int row = by_rows ? i / kColumns : i % kBandRows;
      const int column = by_rows ? i % kColumns : i / kBandRows;
      const Out item = *staging_.at<Out>(row, column * sizeof(Out));
      Out* target = first + row * out_.strides[1] + column * out_.strides[2];
      if (row < rows && column < columns) *target = item;
    }
  }

  const TensorArg& out_;
  StagingTile& staging_;
};

}  // namespace kernlet::gemm
