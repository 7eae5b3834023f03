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

TEST(Gemm, GivesSeveralResultsInAChain) {
  const gemm::Gemm second(gemm::Epilogue([](const Value& acc) {
    return std::tuple(pairs(acc).second, sum(acc * gemm::column(), -1));
  }));
  const std::vector<float> items = {1, 2, 3, 4};
  const ArrayView x(items.data(), {2, 2}, Device::host());
  const Argument twice[] = {x, x};
  const std::vector<gemm::Result> results = second.results(twice);
  EXPECT_EQ(results[0].shape, (std::vector<std::int64_t>{2, 1}));
  EXPECT_EQ(results[1].shape, (std::vector<std::int64_t>{2}));

  std::vector<float> out(4);
  const ArrayView odd(out.data(), {2, 1}, Device::host());
  const ArrayView sums(&out[2], {2}, Device::host());
  second({x, x}, {odd, sums});
  EXPECT_EQ(out, (std::vector<float>{10, 22, 10, 22}));
  const Argument outs[] = {odd, sums};
  gemm::Chain(gemm::Gemm(), second)(twice, Arguments(twice).first(1), outs);
  EXPECT_EQ(out, (std::vector<float>{54, 118, 54, 118}));
  EXPECT_TRUE(has(error_of<ArgumentTypeError>([&] { second({x, x}, odd); }), "gives 2 results"));
}

TEST(Gemm, MultipliesGatheredGroupsByQuantisedWeights) {
  const std::vector<float> weights = {127, 1, -254, 4};
  std::vector<std::int8_t> values(4);
  std::vector<float> scales(2);
  const ArrayView value_view(values.data(), {2, 1, 2}, Device::host());
  const ArrayView scale_view(scales.data(), {2, 1, 1}, Device::host());
  const gemm::Quantized quantized(gemm::Format::Int8Row, value_view, scale_view);
  gemm::quantize(ArrayView(weights.data(), {2, 1, 2}, Device::host()), quantized);
  EXPECT_EQ(values, (std::vector<std::int8_t>{127, 1, -127, 2}));
  EXPECT_EQ(scales, (std::vector<float>{1, 2}));

  const std::vector<float> tokens = {1, 0, 0, 1};
  const std::vector<int> ends = {1, 3};
  const std::vector<int> gather = {1, 0, 1, 0};
  std::vector<float> result(4, 7);
  gemm::matmul(gemm::Grouped(ArrayView(tokens.data(), {2, 2}, Device::host()),
                             ArrayView(ends.data(), {2}, Device::host()),
                             ArrayView(gather.data(), {4}, Device::host())),
               quantized.transposed(), ArrayView(result.data(), {4, 1}, Device::host()));
  EXPECT_EQ(result, (std::vector<float>{1, -254, 4, 0}));
}

TEST(Gemm, LoadsAFourBitCheckpoint) {
  // Each column of the weights has the codes from 0 to 7, and a zero point of its own.
  const std::vector<int> codes(8, 0x76543210);
  const std::vector<int> zero_points = {0x01234567};
  const std::vector<float> stored_scales(8, 2);
  const ArrayView code_view(codes.data(), {1, 8}, Device::host());
  const ArrayView zero_view(zero_points.data(), {1, 1}, Device::host());
  const ArrayView scale_view(stored_scales.data(), {1, 8}, Device::host());
  const gemm::CheckpointLayer layer(
      {{"qweight", code_view}, {"qzeros", zero_view}, {"scales", scale_view}},
      {{"quant_method", "gptq"}, {"bits", "4"}, {"group_size", "-1"}});
  const gemm::Encoding& encoding = layer.encoding();
  EXPECT_EQ(gemm::Encoding::parse(encoding.to_string()), encoding);

  const std::vector<std::int64_t> of_values = encoding.values_shape(layer.shape());
  const std::vector<std::int64_t> of_scales = encoding.scales_shape(layer.shape());
  std::vector<std::uint8_t> values(of_values[0] * of_values[1]);
  std::vector<std::uint8_t> scales(of_scales[1]);
  const ArrayView packed_values(values.data(), DType::Uint8, of_values, Device::host());
  const ArrayView packed_scales(scales.data(), DType::Uint8, of_scales, Device::host());
  const gemm::Quantized weights(encoding, packed_values, packed_scales);
  layer.convert(weights);

  const std::vector<float> ones(8, 1);
  std::vector<float> result(8);
  gemm::matmul(ArrayView(ones.data(), {8}, Device::host()), weights.transposed(),
               ArrayView(result.data(), {8}, Device::host()));
  EXPECT_EQ(result, (std::vector<float>{-72, -56, -40, -24, -8, 8, 24, 40}));
}

TEST(Derivative, SavesTheSumWithTheBiasAndGivesBothGradients) {
  using gemm::Derivative;
  using Kind = Derivative::Source::Kind;
  const gemm::Gemm square(
      gemm::Epilogue([](const Value& acc, const Value& bias) { return pow(acc + bias, 2); }));
  const Derivative derivative(square, {{{DType::Float32}}, {{DType::Float32, /*sums_rows=*/true}}},
                              {DType::Float32}, DType::Float32);
  const std::vector<float> items = {1, 2, 3, 4};
  std::vector<float> result(4);
  std::vector<float> saved(4);
  const auto matrix = [](auto& values) { return ArrayView(values.data(), {2, 2}, Device::host()); };
  const ArrayView x = matrix(items);
  derivative.forward()({x, x, 1.0F}, {matrix(result), matrix(saved)});
  EXPECT_EQ(saved, (std::vector<float>{8, 11, 16, 23}));

  const std::optional<Derivative::Pass> pass = derivative.backward({true}).pass;
  if (!pass) FAIL();
  ASSERT_EQ(pass->operands.size(), 2U);
  EXPECT_TRUE(pass->operands[0].kind == Kind::Result && pass->operands[0].index == 1);
  EXPECT_TRUE(pass->operands[1].kind == Kind::Gradient);
  std::vector<float> of_bias(2);
  pass->gemm({ArrayView(items.data(), {2, 0}, Device::host()),
              ArrayView(items.data(), {0, 2}, Device::host()), matrix(saved), x},
             {matrix(result), ArrayView(of_bias.data(), {1, 2}, Device::host())});
  EXPECT_EQ(result, (std::vector<float>{16, 44, 96, 184}));
  EXPECT_EQ(of_bias, (std::vector<float>{112, 228}));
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
  EXPECT_TRUE(has(error_of<ArgumentValueError>([] { Value::apply("zeta", {1}); }), "zeta"));
  EXPECT_TRUE(has(error_of<ArgumentTypeError>([] { Value::apply("add", {1}); }), "add"));
  std::vector<float> items(4, 1);
  const ArrayView x(items.data(), {2, 2}, Device::host());
  EXPECT_TRUE(has(error_of<ArgumentTypeError>([&] { gemm::Gemm()({x}, x); }), "takes a, b and"));
  EXPECT_TRUE(has(error_of<ArgumentValueError>([&] { gemm::matmul(x, x, x); }), "apart from"));
}

}  // namespace
}  // namespace kernlet::test
