// Writes a table of pointers into GPU memory. They come as a parameter, so a graph keeps them, and
// no host memory has to outlive the launch.
#pragma once

namespace kernlet::detail {

struct PointerBatch {
  static constexpr int kMost = 256;
  const void* items[kMost];
};

#ifdef __CUDACC__
/// One thread for each pointer.
__global__ void write_pointer_table(void* table, const __grid_constant__ PointerBatch batch) {
  static_cast<const void**>(table)[threadIdx.x] = batch.items[threadIdx.x];
}
#endif

}  // namespace kernlet::detail
