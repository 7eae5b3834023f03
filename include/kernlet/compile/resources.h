#pragma once

#include <string_view>

namespace kernlet {

/// What a kernel needs of the GPU.
struct Resources {
  int registers = 0;     ///< Per thread.
  int shared_bytes = 0;  ///< Static shared memory per block.
  int stack_bytes = 0;   ///< Local memory per thread.
  int spill_bytes = 0;   ///< Of spill stores.

  /// From the output of ptxas -v.
  static Resources parse(std::string_view report, std::string_view symbol);
};

}  // namespace kernlet
