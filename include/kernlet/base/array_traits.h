#pragma once

#include <cstdint>

#include "kernlet/base/dtype.h"
#include "kernlet/base/place.h"

/// Internal: all that a launch checks of an array, in one word, so that one comparison does it.
namespace kernlet::detail::traits {

inline constexpr std::uint64_t kDType = 0x1f;
inline constexpr std::uint64_t kReadOnly = 0x20;
/// The two above, or what Argument puts there for other kinds.
inline constexpr std::uint64_t kTypeCode = 0xff;
inline constexpr int kAddressShift = 8;  ///< The address's lowest five bits.
inline constexpr std::uint64_t kAddress = 0x1f << kAddressShift;
inline constexpr std::uint64_t kHasOrigin = 0x4000;  ///< Argument's.
inline constexpr std::uint64_t kStrided = 0x8000;
inline constexpr int kRoleShift = 16;
inline constexpr std::uint64_t kRole = 0x3 << kRoleShift;
inline constexpr int kFieldsShift = 18;  ///< Of a struct's fields: their dtype plus one, or zero.
inline constexpr std::uint64_t kFields = 0x1f << kFieldsShift;
inline constexpr int kKindShift = 24;  ///< Argument::Kind, which is zero for an array.
inline constexpr std::uint64_t kKind = 0xffULL << kKindShift;
inline constexpr int kDeviceShift = 32;

static_assert(static_cast<std::uint64_t>(DType::Other) <= kDType);

constexpr std::uint64_t with_fields(std::uint64_t traits, DType dtype) {
  const std::uint64_t code = is_number(dtype) ? static_cast<std::uint64_t>(dtype) + 1 : 0;
  return (traits & ~kFields) | code << kFieldsShift;
}

constexpr DType fields_of(std::uint64_t traits) {
  const std::uint64_t code = (traits & kFields) >> kFieldsShift;
  return code == 0 ? DType::Other : static_cast<DType>(code - 1);
}

constexpr std::uint64_t of(Device device) {
  return std::uint64_t{static_cast<std::uint32_t>(device.index())} << kDeviceShift;
}

}  // namespace kernlet::detail::traits
