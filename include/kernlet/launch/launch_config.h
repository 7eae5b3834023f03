#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernlet/base/place.h"

namespace kernlet {

/// Signed and wide, so that a bad size is seen and not wrapped.
struct Dim3 {
  constexpr Dim3(std::int64_t along_x = 1, std::int64_t along_y = 1, std::int64_t along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}

  constexpr std::int64_t count() const { return x * y * z; }
  std::string to_string() const;
  constexpr bool operator==(const Dim3&) const = default;

  std::int64_t x;
  std::int64_t y;
  std::int64_t z;
};

struct LaunchConfig {
  /// A grid of zero blocks is checked like any other, and launches nothing.
  Dim3 grid{};
  Dim3 block{};
  /// Dynamic shared memory. More than 48 KiB is opted into automatically.
  std::int64_t shared_bytes = 0;
  /// Without one, the arrays decide.
  std::optional<Stream> stream{};
  /// Must agree with the arrays. Without arrays or this: the stream's GPU, else the current one.
  Device device = Device::any();
  /// Blocks per cluster. Needs capability 9.0.
  std::optional<Dim3> cluster{};
  /// All blocks run at once, so that they can synchronise across the grid.
  bool cooperative = false;
  /// May start before the previous kernel in the stream ends. Needs capability 9.0.
  bool programmatic = false;
};

/// a / b, rounded up.
constexpr std::int64_t cdiv(std::int64_t a, std::int64_t b) {
  return a / b + (a % b != 0 && (a < 0) == (b < 0) ? 1 : 0);
}

}  // namespace kernlet
