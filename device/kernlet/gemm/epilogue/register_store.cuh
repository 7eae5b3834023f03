// Stores a narrow tile straight from registers. That writes only parts of sectors, but a short GEMM
// gains more by skipping shared memory, and by working out its addresses before the MMAs end.
#pragma once

#include <kernlet/gemm/epilogue/fragment.cuh>
#include <kernlet/ptx/thread.cuh>

namespace kernlet::gemm {

/// For a region of one band. The output may have any strides.
template <class Out>
class RegisterStore {
 public:
  __device__ explicit RegisterStore(const TensorArg& out) : out_(out) {}

  __device__ __forceinline__ void open(const WarpRegion& region) {
    const int row = region.lane / 4;
    const int column = region.lane % 4 * 2;
    Out* origin = address<Out>(out_, region.origin);
    next_ = origin + row * out_.strides[1] + column * out_.strides[2];
    rows_ = region.rows - row;
    columns_ = region.columns - column;
    ptx::compute_now(next_, rows_, columns_);
  }

  __device__ RegisterStore& begin() { return *this; }

  /// Groups come in order.
  template <class>
  __device__ __forceinline__ void put(int, const Fragment (&fragments)[2], int) {
#pragma unroll
    for (const Fragment& fragment : fragments) {
      __builtin_assume(__isGlobal(next_));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        Out* target =
            static_cast<Out*>(next_) + i / 2 * 8 * out_.strides[1] + i % 2 * out_.strides[2];
        if (i / 2 * 8 < rows_ && i % 2 < columns_) *target = Out(fragment.items[i]);
      }
      next_ = static_cast<Out*>(next_) + 8 * out_.strides[2];
      columns_ -= 8;
    }
  }

  __device__ void end(const WarpRegion&, int, int, int) {}

 private:
  const TensorArg& out_;
  /// NVRTC 13.0 miscompiles `__isGlobal` on a pointer to FP8.
  void* next_;
  int rows_, columns_;
};

}  // namespace kernlet::gemm
