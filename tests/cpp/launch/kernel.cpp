#include <thread>

#include "cpp/support.h"

namespace kernlet::test {
namespace {

const Kernel& axpy() {
  static const Kernel kernel("__global__ void axpy(float a, const float* x, float* y, int n) {}",
                             "axpy");
  return kernel;
}

ArrayView floats(std::uintptr_t address, int gpu = 0) {
  return {reinterpret_cast<float*>(address), {4}, Device::gpu(gpu)};
}

struct Launch : testing::Test {
  void SetUp() override {
    stand_in_set_current_device(0);
    take_log();
  }
};

}  // namespace

TEST_F(Launch, PassesEachParametersBytes) {
  axpy().configure({2, 3}, 64)(2.0, floats(0x1000), floats(0x2000), 7L);
  EXPECT_TRUE(has(take_log(),
                  "device=0 stream=0 grid=2,3,1 block=64,1,1 shared=0 "
                  "parameters=00000040,0010000000000000,0020000000000000,07000000,"));
}

TEST_F(Launch, RefusesBeforeItLaunches) {
  const Launcher launch = axpy().configure(1, 1);
  const double doubles[4] = {};
  const float constants[4] = {};
  const ArrayView x = floats(0x1000);
  EXPECT_TRUE(has(error_of<ArgumentTypeError>(
                      [&] { launch(1, ArrayView(doubles, {4}, Device::gpu(0)), x, 4); }),
                  "argument 2 of 4: expected const float*, got a float64 array of shape (4,)"));
  EXPECT_THROW(launch(1, x, x), ArgumentTypeError);
  EXPECT_THROW(launch(1, x, x, 4.0), ArgumentTypeError);
  EXPECT_THROW(launch(1, x, x, 1LL << 31), ArgumentOverflowError);
  EXPECT_THROW(launch(1, x, floats(0x1002), 4), ArgumentValueError);
  EXPECT_THROW(launch(1, x, ArrayView(constants, {4}, Device::gpu(0)), 4), ArgumentValueError);
  EXPECT_THROW(launch(1, x, floats(0x2000, 1), 4), ArgumentValueError);
  EXPECT_FALSE(has(take_log(), "launch"));
  launch(1, Pointer(doubles), nullptr, 4);
  EXPECT_TRUE(has(take_log(), "launch"));
}

TEST_F(Launch, RunsWhereTheArraysLive) {
  const DeviceArray y({4}, DType::Float32, Device::gpu(1));
  axpy().configure(1, 1)(1, floats(0x1000, 1), y, 4);
  EXPECT_TRUE(has(take_log(), "device=1"));
  EXPECT_EQ(stand_in_current_device(), 0);
}

TEST_F(Launch, TakesMoreArgumentsThanFitOnTheStack) {
  std::string parameters = "int a0";
  std::vector<Argument> arguments = {0};
  for (int i = 1; i < 300; ++i) {
    parameters += ", int a" + std::to_string(i);
    arguments.emplace_back(i);
  }
  Kernel("__global__ void k(" + parameters + ") {}", "k").configure(1, 1).launch(arguments);
  EXPECT_TRUE(has(take_log(), ",2a010000,2b010000,\n"));
}

TEST_F(Launch, NewThreadsShareOneCompileAndOnlyRaiseTheSharedLimit) {
  const Kernel kernel("__global__ void k() {}", "k");
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (std::int64_t i = 0; i < 8; ++i) {
      threads.emplace_back([&, i] {
        for (std::int64_t j = 0; j < 50; ++j)
          kernel.configure({.shared_bytes = 50000 + 100 * j + i})();
      });
    }
  }
  const std::string log = take_log();
  EXPECT_TRUE(has(log, "load"));
  EXPECT_EQ(log.find("load"), log.rfind("load"));
  EXPECT_TRUE(log.substr(log.rfind("opt_in")).starts_with("opt_in device=0 shared=54907"));
}

TEST(CeilingDivision, RoundsUp) {
  EXPECT_EQ(cdiv(7, 2), 4);
  EXPECT_EQ(cdiv(8, 2), 4);
  EXPECT_EQ(cdiv(0, 2), 0);
  EXPECT_EQ(cdiv(-7, 2), -3);
}

}  // namespace kernlet::test
