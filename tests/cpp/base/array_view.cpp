#include "cpp/support.h"

namespace kernlet::test {
namespace {
float data[64];
constexpr Device kGpu = Device::gpu(0);
}  // namespace

TEST(ArrayView, KnowsCOrder) {
  EXPECT_TRUE(ArrayView(data, {2, 3}, kGpu).contiguous());
  EXPECT_TRUE(ArrayView(data, {2, 1, 3}, kGpu, {3, 99, 1}).contiguous());
  EXPECT_TRUE(ArrayView(data, {0, 3}, kGpu, {7, 7}).contiguous());
  EXPECT_TRUE(ArrayView(data, {}, kGpu).contiguous());
  EXPECT_FALSE(ArrayView(data, {2, 3}, kGpu, {1, 2}).contiguous());
  EXPECT_FALSE(ArrayView(data, {3}, kGpu, {0}).contiguous());
  EXPECT_FALSE(ArrayView(data + 2, {3}, kGpu, {-1}).contiguous());
}

TEST(ArrayView, SeesAxesPastThoseItKeeps) {
  const ArrayView view(data, {1, 1, 1, 1, 1, 1, 1, 1, 2, 2}, kGpu, {4, 4, 4, 4, 4, 4, 4, 4, 1, 2});
  EXPECT_EQ(view.rank(), 10);
  EXPECT_EQ(view.count(), 4);
  EXPECT_FALSE(view.contiguous());
}

TEST(ArrayView, RefusesImpossibleLayouts) {
  EXPECT_THROW(ArrayView(data, {-1}, kGpu), ArgumentValueError);
  EXPECT_THROW(ArrayView(data, {1LL << 40, 1LL << 40}, kGpu), ArgumentValueError);
  EXPECT_THROW(ArrayView(data, {2, 2}, kGpu, {1}), ArgumentValueError);
  EXPECT_THROW(ArrayView(static_cast<float*>(nullptr), {1}, kGpu), ArgumentValueError);
}

TEST(ArrayView, ReadsADLTensor) {
  const std::int64_t shape[] = {2, 3};
  const ArrayView view(dlpack::Tensor{data, {dlpack::kCuda, 1}, 2, {4, 16, 1}, shape, nullptr, 8});
  EXPECT_EQ(view.data(), data + 2);
  EXPECT_EQ(view.dtype(), DType::BFloat16);
  EXPECT_EQ(view.device(), Device::gpu(1));
  EXPECT_EQ(view.byte_strides()[0], 6);
  EXPECT_EQ(view.shape_text(), "(2, 3)");
}

TEST(DLPack, EveryDTypeComesBack) {
  for (int i = 0; i < static_cast<int>(DType::Record); ++i) {
    const auto dtype = static_cast<DType>(i);
    EXPECT_EQ(dlpack::to_dtype(dlpack::from_dtype(dtype).value_or(dlpack::DataType{})), dtype);
    EXPECT_EQ(dtype_named(name_of(dtype)), dtype);
  }
  EXPECT_EQ(dlpack::to_dtype({2, 32, 4}), DType::Other);
  EXPECT_EQ(dlpack::to_dtype({34, 32, 1}), DType::Other);
  EXPECT_EQ(dlpack::to_dtype({0, 0, 0}), DType::Other);
}

}  // namespace kernlet::test
