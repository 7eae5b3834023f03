// Stores staging tiles with ordinary instructions.
#pragma once

#include <kernlet/gemm/epilogue/staging_tile.cuh>

namespace kernlet::gemm {

/// The output may have any strides and alignment. This is fast for a row-major one.
template <class Out>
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
    if (is_aligned(columns)) {
      by_lines(first, rows, columns, region.lane);
    } else {
      by_items(first, rows, columns, region.lane);
    }
  }

 private:
  /// Whether rows of `count` items are dense, and start and end on multiples of 16 bytes.
  __device__ __forceinline__ bool is_aligned(int count) const {
    const Index offsets = reinterpret_cast<Index>(out_.data) |
                          (out_.strides[0] | out_.strides[1] | count) * Index{sizeof(Out)};
    return out_.strides[2] == 1 && offsets % 16 == 0;
  }

  __device__ __forceinline__ void by_lines(Out* first, int rows, int columns, int lane) const {
    const int column = lane % 8 * (16 / sizeof(Out));
    uint4 pieces[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pieces[i] = *staging_.at<uint4>(lane / 8 + 4 * i, lane % 8 * 16);
    Out* target = first + lane / 8 * out_.strides[1] + column;
#pragma unroll
    for (int i = 0; i < 4; ++i, target += 4 * out_.strides[1]) {
      // An assignment would be compiled as four stores of one word.
      if (lane / 8 + 4 * i < rows && column < columns)
        __stwb(reinterpret_cast<uint4*>(target), pieces[i]);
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

/// The same for a compound epilogue.
struct CompoundDirectStore {
  __device__ StagingTile& begin() const {
    __syncwarp();
    return staging;
  }

  template <class Out>
  __device__ __forceinline__ void end(int, const TensorArg& out, const WarpRegion& region, int top,
                                      int left, int width) const {
    DirectStore<Out>(out, staging).end(region, top, left, width);
  }

  StagingTile& staging;
};

}  // namespace kernlet::gemm
