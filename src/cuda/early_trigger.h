#pragma once

#include <cstdint>

#include "kernlet/base/place.h"

// A programmatic launch gains about a microsecond after a kernel that triggers it early. In a graph
// it loses half of one after any other kernel. These tell the two apart while a stream is captured.
// They need a current context on the stream's GPU.
namespace kernlet::detail {

enum class Predecessor : std::uint8_t {
  NotCaptured,
  /// It was noted below, or was itself launched programmatically.
  TriggersEarly,
  Ordinary,
};

/// What the stream's next kernel would follow.
Predecessor predecessor_in(Stream stream);

/// Notes that the kernel which the stream has just captured triggers early.
void note_early_trigger(Stream stream);

}  // namespace kernlet::detail
