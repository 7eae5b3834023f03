#include <vector>

#include "cpp/support.h"

namespace kernlet::test {
namespace {

using gemm::Value;

TEST(Gemm, RunsAnEpilogueWrittenInCpp) {
  const gemm::Gemm product(
      gemm::Epilogue([](const Value& acc, const Value& bias, const Value& top) {
        const Value t = acc + bias;
        return where(t > 0, minimum(t * t + t, top), -1);
      }));
  const std::vector<float> ones(6, 1);
  const std::vector<float> bias = {1, -5, 8};
  std::vector<float> result(6);
  const ArrayView a(ones.data(), {2, 2}, Device::host());
  const ArrayView b(ones.data(), {2, 3}, Device::host());
  product({a, b, ArrayView(bias.data(), {3}, Device::host()), 50.0F},
          ArrayView(result.data(), {2, 3}, Device::host()));
  EXPECT_EQ(result, (std::vector<float>{12, -1, 50, 12, -1, 50}));
}

TEST(Gemm, MultipliesByTwoWeights) {
  const gemm::Gemm product(gemm::Epilogue(
      [](const Value& first, const Value& second) { return first - 2 * second; }, 2));
  const std::vector<float> items = {3, 5, 7};
  float result = 0;
  const auto matrix = [&](int i) { return ArrayView(&items[i], {1, 1}, Device::host()); };
  product({matrix(0), matrix(1), matrix(2)}, ArrayView(&result, {1, 1}, Device::host()));
  EXPECT_EQ(result, 15 - 2 * 21);
}

TEST(Gemm, KeepsEqualStepsOnceAndUnusedOnesNotAtAll) {
  const gemm::Epilogue epilogue([](const Value& acc, const Value& unused) {
    const Value dropped = log(unused);
    return exp(acc) + exp(acc);
  });
  std::vector<std::string> operations;
  for (const auto& step : epilogue.steps()) operations.push_back(step.operation);
  EXPECT_EQ(operations, (std::vector<std::string>{"input", "exp", "add"}));
}

TEST(Gemm, RefusesUnknownOperationsAndWrongCounts) {
  EXPECT_TRUE(has(error_of<ArgumentValueError>([] { Value::apply("erf", {1}); }), "erf"));
  EXPECT_TRUE(has(error_of<ArgumentTypeError>([] { Value::apply("add", {1}); }), "add"));
  std::vector<float> items(4, 1);
  const ArrayView x(items.data(), {2, 2}, Device::host());
  EXPECT_TRUE(has(error_of<ArgumentTypeError>([&] { gemm::Gemm()({x}, x); }), "takes a, b and"));
  EXPECT_TRUE(has(error_of<ArgumentValueError>([&] { gemm::matmul(x, x, x); }), "apart from"));
}

}  // namespace
}  // namespace kernlet::test
