#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cmath>

namespace cg = cooperative_groups;

// The softmax of each row, one warp to a row.
__global__ void softmax(const float* x, float* y, int rows, int width) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  if (row >= rows) return;
  x += row * width;
  y += row * width;

  float most = -INFINITY, sum = 0;
  for (int i = warp.thread_rank(); i < width; i += 32) most = fmaxf(most, x[i]);
  most = cg::reduce(warp, most, cg::greater<float>());
  for (int i = warp.thread_rank(); i < width; i += 32) sum += __expf(x[i] - most);
  sum = cg::reduce(warp, sum, cg::plus<float>());
  for (int i = warp.thread_rank(); i < width; i += 32) y[i] = __expf(x[i] - most) / sum;
}
