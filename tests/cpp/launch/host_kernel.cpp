#include <thread>

#include "cpp/support.h"

namespace kernlet::test {

TEST(HostKernel, RunsFromSeveralThreadsAndRecoversFromAFailure) {
  const Kernel kernel(R"(
    __global__ void k(int* sums, int bad) {
      __shared__ int total;
      if (threadIdx.x == 0) total = 0;
      __syncthreads();
      assert(blockIdx.x != bad);
      atomicAdd(&total, __shfl_xor_sync(~0u, threadIdx.x, 1));
      __syncthreads();
      sums[blockIdx.x] = total;
    })",
                      "k");
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&] {
      std::vector<int> sums(20);
      const ArrayView view(sums.data(), {20}, Device::host());
      EXPECT_TRUE(has(error_of<KernelError>([&] { kernel.configure(20, 64)(view, 7); }),
                      "block (7, 0, 0)"));
      kernel.configure(20, 64)(view, -1);
      EXPECT_EQ(sums, std::vector(20, 2016));
    });
  }
}

}  // namespace kernlet::test
