#pragma once

#include "base/once_map.h"
#include "base/text.h"
#include "kernlet/launch/kernel.h"

namespace kernlet::detail {

/// A kernel of a header in device/kernlet/gemm that needs no generated source.
inline const Kernel& helper_kernel(std::string_view header, const std::string& name) {
  static auto& kernels = *new OnceMap<std::string, Kernel>;
  return kernels.get(name, [&] {
    return Kernel(cat("#include <kernlet/gemm/", header, '>'), "kernlet::gemm::" + name);
  });
}

}  // namespace kernlet::detail
