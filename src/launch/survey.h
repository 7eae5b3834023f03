#pragma once

#include <string_view>

#include "kernlet/launch/argument.h"

namespace kernlet::detail {

[[noreturn, gnu::cold]] void refuse_mixed_devices(std::string_view kernel, Device wanted,
                                                  Arguments arguments);

/// What one pass over a call's arguments shows.
struct Survey {
  /// Throws ArgumentValueError unless the arrays are all in one place, which agrees with `wanted`.
  Survey(std::string_view kernel, Device wanted, Arguments arguments) : device(wanted) {
    bool seen = false;
    for (const Argument& argument : arguments) {
      const ArrayView* array = argument.array();
      if (!array) continue;
      if (array->device() != device && !array->device().is_any()) [[unlikely]] {
        if (!device.is_any()) refuse_mixed_devices(kernel, wanted, arguments);
        device = array->device();
      }
      if (array->stream_role() == StreamRole::None) continue;
      streams_differ |= seen && array->stream() != stream;
      stream = array->stream();
      seen = true;
    }
  }

  /// Device::any() if nothing says.
  Device device;
  bool streams_differ = false;
  /// The arrays' stream, unless they differ.
  Stream stream = nullptr;
};

}  // namespace kernlet::detail
