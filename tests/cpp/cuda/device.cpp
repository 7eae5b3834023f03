#include <array>

#include "cpp/support.h"
#include "cuda/gpu.h"

namespace kernlet::test {

TEST(Device, TheTargetHasASuffixOnlyWhereOneExists) {
  EXPECT_EQ(detail::arch_for_capability(8, 9), "sm_89");
  EXPECT_EQ(detail::arch_for_capability(12, 0), "sm_120a");
  EXPECT_EQ(arch_of(Device::gpu(0)), "sm_90a");
  EXPECT_EQ(arch_of(Device::gpu(1)), "sm_80");
  EXPECT_THROW(arch_of(Device::gpu(2)), ArgumentValueError);
  EXPECT_THROW(arch_of(Device::gpu(-1)), ArgumentValueError);
}

TEST(DeviceArray, CopiesAStridedArrayAndFreesIt) {
  const int before = stand_in_live_allocations();
  {
    const int values[] = {1, 2, 3, 4};
    const DeviceArray array(ArrayView(values, {2, 2}, Device::host(), {1, 2}), Device::gpu(1));
    EXPECT_EQ(device_of(array.view().data()), Device::gpu(1));
    EXPECT_EQ(device_of(static_cast<const void*>(values)), Device::host());
    std::array<int, 4> back{};
    array.copy_to(std::as_writable_bytes(std::span(back)));
    EXPECT_EQ(back, (std::array{1, 3, 2, 4}));
    EXPECT_THROW(array.copy_to({}), ArgumentValueError);
  }
  EXPECT_EQ(stand_in_live_allocations(), before);
}

}  // namespace kernlet::test
