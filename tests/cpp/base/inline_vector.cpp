#include "base/inline_vector.h"

#include "cpp/support.h"

namespace kernlet::test {

TEST(InlineVector, RefusesAnItemPastItsCapacity) {
  detail::InlineVector<int, 2> items;
  items.push_back(1);
  items.push_back(2);
  EXPECT_THROW(items.push_back(3), Error);
  EXPECT_EQ(items.size(), 2U);
}

}  // namespace kernlet::test
