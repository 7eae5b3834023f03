#include "cpp/support.h"

namespace kernlet::test {
namespace {

using Inputs = std::span<const Placeholder>;

const Kernel& fill() {
  static const Kernel kernel("__global__ void fill(float* x, float value) { *x = value; }", "fill");
  return kernel;
}

ArrayView matrix(std::uintptr_t address) {
  return {reinterpret_cast<float*>(address), {2, 4}, Device::gpu(0)};
}

struct Sequences : testing::Test {
  void SetUp() override {
    stand_in_set_current_device(0);
    take_log();
  }
};

}  // namespace

TEST_F(Sequences, UpdateLiveArgumentsAndTraceStaticOnes) {
  const Sequence rows(
      [](Inputs x) {
        for (int i = 0; i < x[2].value().to_int64(); ++i) fill().configure(1, 1)(x[0][i], x[1]);
      },
      {.static_arguments = {2}});
  rows(matrix(0x1000), 1.0, 2);
  EXPECT_TRUE(has(take_log(), "instantiate nodes=2"));
  rows(matrix(0x2000), 2.0, 2);
  const std::string log = take_log();
  EXPECT_TRUE(has(log, "update node=0\nupdate node=1\nreplay"));
  EXPECT_TRUE(has(log, "parameters=1020000000000000,00000040,"));
  EXPECT_EQ(rows.stats().traces, 1);
  rows(matrix(0x2000), 2.0, 1);
  EXPECT_EQ(rows.stats().traces, 2);

  EXPECT_TRUE(has(error_of<ArgumentValueError>([&] { rows(matrix(0x2000), 2.0, 3); }),
                  "no places 2 up to 3"));
  EXPECT_TRUE(
      has(error_of<ArgumentTypeError>([&] { rows(matrix(0x2000), 2.0); }), "since it is static"));
}

TEST_F(Sequences, RefuseToFreezeANumberOrLeaveAnArray) {
  const Sequence reads([](Inputs x) { x[0].value(); });
  EXPECT_TRUE(has(error_of<ArgumentTypeError>([&] { reads(1); }), "static_arguments"));
  const Sequence strays([](Inputs x) { x[0].view(4, {8}, {4}); });
  EXPECT_TRUE(
      has(error_of<ArgumentValueError>([&] { strays(matrix(0x1000)); }), "reaches outside"));
}

TEST_F(Sequences, KeepDeviceArraysAlive) {
  const int before = stand_in_live_allocations();
  const Sequence step(
      [](Inputs x) { fill().configure(1, 1)(DeviceArray({4}, DType::Float32), x[0]); });
  step(1);
  step(2);
  EXPECT_EQ(stand_in_live_allocations(), before + 1);
  step.clear();
  EXPECT_EQ(stand_in_live_allocations(), before);
}

TEST_F(Sequences, NestAndRunProductsOnTheHost) {
  const Sequence inner([](Inputs x) { fill().configure(1, 1)(x[0], x[1]); });
  const Sequence outer([&](Inputs x) {
    inner(x[0], 3);
    inner(x[0].slice(1, 1, 2), x[2]);
    gemm::matmul(x[0], x[0].transposed(), x[1]);
  });
  for (const float value : {4.0F, 5.0F}) {
    float row[2] = {};
    float square = 0;
    outer(ArrayView(row, {1, 2}, Device::host()), ArrayView(&square, {1, 1}, Device::host()),
          value);
    EXPECT_EQ(square, 9 + value * value);
  }
}

}  // namespace kernlet::test
