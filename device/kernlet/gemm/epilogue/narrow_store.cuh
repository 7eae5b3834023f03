// Stores a narrow tile 16 columns at a time, with addresses that are worked out before the MMAs
// end.
#pragma once

#include <kernlet/gemm/epilogue/staging_tile.cuh>
#include <kernlet/ptx/thread.cuh>

namespace kernlet::gemm {

/// For a region of one band. The output may have any strides, but is likely to be row-major, or
/// with `kSwapped` column-major. Aligned 16-bit items then pass through the staging tile, so that
/// two lanes write each whole sector. Any others are stored one by one, straight from registers.
template <class Out, bool kSwapped>
class NarrowStore {
 public:
  __device__ NarrowStore(const TensorArg& out, StagingTile& staging)
      : out_(out), staging_(staging) {}

  __device__ __forceinline__ void open(const WarpRegion& region) {
    Out* origin = address<Out>(out_, region.origin);
    const Index items = out_.strides[kSwapped ? 2 : 1] | (kSwapped ? region.rows : region.columns);
    has_pieces_ = sizeof(Out) == 2 && out_.strides[kSwapped ? 1 : 2] == 1 &&
                  (reinterpret_cast<Index>(origin) | 2 * items) % 16 == 0;
    const int line = region.lane / 2;
    const int half = region.lane % 2 * 8;
    const int row = !has_pieces_ ? region.lane / 4 : kSwapped ? half : line;
    const int column = !has_pieces_ ? region.lane % 4 * 2 : kSwapped ? line : half;
    next_ = origin + row * out_.strides[1] + column * out_.strides[2];
    rows_ = region.rows - row;
    columns_ = region.columns - column;
    ptx::compute_now(next_, rows_, columns_);
  }

  __device__ NarrowStore& begin() {
    __syncwarp();
    return *this;
  }

  /// Groups come in order.
  template <class>
  __device__ __forceinline__ void put(int group, const Fragment (&fragments)[2], int lane) {
    if (has_pieces_) {
      if constexpr (sizeof(Out) == 2) put_pieces(group, fragments, lane);
    } else {
      put_items(fragments[0]);
      put_items(fragments[1]);
    }
  }

  __device__ void end(const WarpRegion&, int, int, int) {}

 private:
  __device__ __forceinline__ void put_pieces(int group, const Fragment (&fragments)[2], int lane) {
    if constexpr (kSwapped) {
      staging_.put_transposed<Out>(16 * group, fragments, lane);
    } else {
      staging_.put<Out>(group, fragments, lane);
    }
    __syncwarp();
    const uint4 piece = *staging_.at<uint4>(lane / 2, 16 * (group + lane % 2));
    if (rows_ > 0 && columns_ > 0) __stwb(static_cast<uint4*>(next_), piece);
    advance(16);
  }

  __device__ __forceinline__ void put_items(const Fragment& fragment) {
    __builtin_assume(__isGlobal(next_));
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Out* target =
          static_cast<Out*>(next_) + i / 2 * 8 * out_.strides[1] + i % 2 * out_.strides[2];
      if (i / 2 * 8 < rows_ && i % 2 < columns_) *target = Out(fragment.items[i]);
    }
    advance(8);
  }

  __device__ __forceinline__ void advance(int columns) {
    next_ = static_cast<Out*>(next_) + columns * out_.strides[2];
    columns_ -= columns;
  }

  const TensorArg& out_;
  StagingTile& staging_;
  /// NVRTC 13.0 miscompiles `__isGlobal` on a pointer to FP8.
  void* next_;
  int rows_, columns_;
  bool has_pieces_;
};

}  // namespace kernlet::gemm
