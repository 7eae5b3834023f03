#include "cpp/support.h"

namespace kernlet::test {

TEST(Checking, NamesAnOverrunAndLeavesTheNeighbourAlone) {
  const Kernel fill("__global__ void fill(int* x) {\n x[threadIdx.x] = 1; }", "fill");
  std::vector<int> memory(4);
  const ArrayView x(memory.data(), {3}, Device::host());
  const Checking checking;
  try {
    fill.configure(1, 4)(x);
    ADD_FAILURE() << "Nothing was thrown.";
  } catch (const KernelError& error) {
    EXPECT_TRUE(has(error.what(), "line 2: thread (3, 0, 0) of block (0, 0, 0) wrote x[3]"));
    EXPECT_EQ(error.fault() ? error.fault()->kind : "", "bounds");
  }
  EXPECT_EQ(memory, (std::vector{1, 1, 1, 0}));

  const Checking off(false);
  fill.configure(1, 4)(x);
  EXPECT_EQ(memory.back(), 1);
}

}  // namespace kernlet::test
