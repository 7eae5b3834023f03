#include "kernlet/base/arithmetic.h"

#include <limits>

#include "cpp/support.h"

namespace kernlet::test {

// Under UBSan this also shows that no operator overflows or shifts too far.
TEST(Arithmetic, EveryOperatorKeepsThePromotedTypeAtTheEdges) {
  const Scalar edges[] = {std::numeric_limits<std::int64_t>::min(),
                          ~0ULL,
                          -1,
                          std::int8_t{-128},
                          64U,
                          true,
                          1e308,
                          -2.5F};
  for (const Scalar& a : edges) {
    for (const Scalar& b : edges) {
      const DType common = promote(a.dtype(), b.dtype());
      for (int i = 0; i <= static_cast<int>(BinaryOp::ShiftRight); ++i) {
        const auto op = static_cast<BinaryOp>(i);
        if ((op >= BinaryOp::And && !is_integral(common)) ||
            (op >= BinaryOp::ShiftLeft && b.to_double() < 0)) {
          EXPECT_THROW(apply(op, a, b), Error);
        } else {
          EXPECT_EQ(apply(op, a, b).dtype(),
                    op == BinaryOp::Divide && is_integral(common) ? DType::Float32 : common);
        }
      }
    }
  }
}

TEST(Arithmetic, FloorsAndWraps) {
  constexpr std::int64_t kLeast = std::numeric_limits<std::int64_t>::min();
  EXPECT_EQ(apply(BinaryOp::FloorDivide, -7, 2).to_int64(), -4);
  EXPECT_EQ(apply(BinaryOp::Modulo, -7, 2).to_int64(), 1);
  EXPECT_EQ(apply(BinaryOp::FloorDivide, kLeast, -1).to_int64(), kLeast);
  EXPECT_THROW(apply(BinaryOp::Modulo, 1, 0), DivisionByZeroError);
  EXPECT_TRUE(compare(-1, ~0ULL) < 0);
}

}  // namespace kernlet::test
