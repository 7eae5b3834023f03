#include "cpp/support.h"

namespace kernlet::test {

TEST(Dispatch, FollowsTheArgumentsAndTheGivenOnes) {
  const Kernel kernel("template <class T, int N, class U> __global__ void k(T* x, U a, int2 b) {}",
                      "k");
  double data[2];
  const ArrayView x(data, {2}, Device::gpu(0));
  const Argument lanes[] = {1, 2};
  const Argument arguments[] = {x, 3.0F, Argument::tuple(lanes)};
  const Kernel partial = kernel.specialize({{}, 8});
  EXPECT_EQ(partial.compile(arguments)->name(), "k<double, 8, float>");
  partial.configure(1, 1).launch(arguments);
  EXPECT_TRUE(has(take_log(), ",00004040,0100000002000000,"));
  EXPECT_EQ(kernel.specialize({DType::Float16, 1, "char"}).compile()->signature().to_string(),
            "(__half*, char, int2)");
  EXPECT_THROW(kernel.compile(arguments), ArgumentTypeError);
}

TEST(Module, SharesVariablesAndOutlivesItsHandle) {
  struct Pair {
    int a;
    int b;
  };
  const auto make = [] {
    const Module module(R"(
      #include <kernlet/view.cuh>
      struct Pair { int a, b; };
      __constant__ short scale;
      __global__ void k(Pair p, kernlet::View<short, 8> v) { *v.data() = scale; })",
                        {"k"});
    module.set_global("scale", 258);
    EXPECT_EQ(module.get_global("scale").bytes, (std::vector{std::byte{2}, std::byte{1}}));
    return module["k"];
  };
  short data[1];
  make().configure(1, 1)(Argument::by_value(Pair{1, 2}),
                         ArrayView(data, {1, 1, 1, 1, 1, 1, 1, 1}, Device::gpu(0)));
  EXPECT_TRUE(has(take_log(), "parameters=0100000002000000,"));
}

}  // namespace kernlet::test
