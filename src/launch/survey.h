#pragma once

#include <cstdint>
#include <string_view>

#include "kernlet/launch/argument.h"

namespace kernlet::detail {

/// What one pass over a call's arguments shows.
struct Survey {
  enum class Streams : std::uint8_t { None, One, Several };

  /// Throws ArgumentValueError unless the arrays are all in one place, which agrees with `wanted`.
  Survey(std::string_view kernel, Device wanted, Arguments arguments);

  /// Device::any() if nothing says.
  Device device;
  Streams streams;
  /// Of the first array that has one.
  Stream stream;
};

}  // namespace kernlet::detail
