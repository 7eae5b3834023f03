#include "cpp/support.h"

namespace kernlet::test {

TEST(Autotuner, AppliesAnUpdateOnceAndDropsWhatCannotLaunch) {
  const Kernel add("__global__ void add(int* x) { ++x[blockIdx.x * blockDim.x + threadIdx.x]; }",
                   "add");
  constexpr std::int64_t kBlocks[] = {2048, 32, 64};
  const Autotuner tuned(
      "add", {"block=2048", "block=32", "block=64"}, [&](Arguments arguments, std::size_t choice) {
        return add.configure(arguments[0].array()->count() / kBlocks[choice], kBlocks[choice]);
      });
  std::vector<int> items(4096);
  const ArrayView x(items.data(), {4096}, Device::host());
  tuned(x);
  const std::vector<AutotuneTrial> trials = tuned.trials();
  ASSERT_EQ(trials.size(), 3);
  EXPECT_GT(trials.front().microseconds, 0);
  EXPECT_EQ(trials.back().choice, 0);
  EXPECT_TRUE(has(trials.back().dropped, "1024"));

  EXPECT_GT(benchmark(add.configure(64, 64), std::array{Argument(x)}), 0);
  EXPECT_EQ(items, std::vector(4096, 1));
}

}  // namespace kernlet::test
