#include <cmath>
#include <limits>

#include "cpp/support.h"

namespace kernlet::test {

TEST(Scalar, FitsAtTheEdgesOfEachRange) {
  EXPECT_TRUE(Scalar(127).fits(DType::Int8));
  EXPECT_FALSE(Scalar(128).fits(DType::Int8));
  EXPECT_TRUE(Scalar(-128).fits(DType::Int8));
  EXPECT_FALSE(Scalar(-129).fits(DType::Int8));
  EXPECT_FALSE(Scalar(-1).fits(DType::Uint64));
  EXPECT_FALSE(Scalar(2).fits(DType::Bool));
  EXPECT_TRUE(Scalar(~0ULL).fits(DType::Uint64));
  EXPECT_FALSE(Scalar(1ULL << 63).fits(DType::Int64));
  EXPECT_TRUE(Scalar(std::numeric_limits<std::int64_t>::min()).fits(DType::Int64));
}

TEST(Scalar, SmallFloatsSurviveARoundTrip) {
  for (const DType dtype :
       {DType::Float16, DType::BFloat16, DType::Float8E4M3FN, DType::Float8E5M2}) {
    for (std::uint64_t bits = 0; bits < (1ULL << 8 * size_of(dtype)); ++bits) {
      const double value = Scalar::from_bits(dtype, bits).to_double();
      if (std::isnan(value)) continue;
      ASSERT_EQ(Scalar(value).to(dtype).bits(), bits) << name_of(dtype);
    }
  }
}

TEST(Scalar, RoundsOnceToNearestEven) {
  EXPECT_EQ(Scalar(1 + 0x1p-11).to(DType::Float16).bits(), 0x3c00U);
  EXPECT_EQ(Scalar(1 + 0x1p-11 + 0x1p-40).to(DType::Float16).bits(), 0x3c01U);
  EXPECT_EQ(Scalar(0x1p-25).to(DType::Float16).bits(), 0U);
  EXPECT_EQ(Scalar(0x1.0000001p-25).to(DType::Float16).bits(), 1U);
  EXPECT_EQ(Scalar(65520.0).to(DType::Float16).bits(), 0x7c00U);
  EXPECT_EQ(Scalar(464.0).to(DType::Float8E4M3FN).to_double(), 448);
  // A double would lose the last 1 and leave a tie.
  EXPECT_EQ(Scalar((1LL << 60) + (1LL << 36) + 1).to(DType::Float32).to_double(), 0x1p60 + 0x1p37);
}

TEST(Scalar, FloatsTruncateAndWrapToIntegers) {
  EXPECT_EQ(Scalar(-2.9).to(DType::Int32).to_int64(), -2);
  EXPECT_EQ(Scalar(300.5).to(DType::Uint8).bits(), 44U);
  EXPECT_EQ(Scalar(0x1p64 + 0x1p12).to(DType::Int64).to_int64(), 4096);
  EXPECT_EQ(Scalar(-1e300).to(DType::Int64).to_int64(), 0);
  EXPECT_THROW(Scalar(NAN).to(DType::Int32), ArgumentValueError);
  EXPECT_THROW(Scalar(INFINITY).to(DType::Int32), ArgumentOverflowError);
  EXPECT_THROW(Scalar(std::complex<float>(1, 2)).to(DType::Float32), ArgumentTypeError);
}

}  // namespace kernlet::test
