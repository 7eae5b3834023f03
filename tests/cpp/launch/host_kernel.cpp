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

TEST(HostKernel, TakesTablesOfArraysAndStructsAsVectorsInASequence) {
  struct Point {
    float x, y, z;
  };
  struct Mixed {
    float x;
    int y;
  };
  static_assert(field_dtype_of<Mixed>() == DType::Other);
  const Kernel kernel(
      "__global__ void k(const float3* const* p, float3 q, float* out) { *out += p[1]->z + q.y; }",
      "k");
  const Sequence step([&](std::span<const Placeholder> x) {
    x[2].zero();
    x[2].slice(0, 0, 1).fill(100);
    kernel.configure(1, 1)(Argument::tuple(std::array<Argument, 2>{nullptr, x[0]}), x[1], x[2]);
    x[2][1].copy_from(x[2][0]);
  });
  const Point point{1, 2, 30};
  std::vector<float> out(3, -1);
  step(ArrayView(&point, {1}, Device::host()), Argument::by_value(point),
       ArrayView(out.data(), {3}, Device::host()));
  EXPECT_EQ(out, (std::vector<float>{132, 132, 0}));
}

}  // namespace kernlet::test
