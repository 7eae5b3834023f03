#pragma once

#include <span>
#include <string_view>

namespace kernlet::detail {

struct EmbeddedHeader {
  std::string_view name;  // As it is included: "kernlet/view.cuh".
  std::string_view text;
};

/// The files under device/, which the build compiles into the library.
std::span<const EmbeddedHeader> embedded_headers();

}  // namespace kernlet::detail
