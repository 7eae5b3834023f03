// The Ampere kernel's first parameter.
#pragma once

#include <kernlet/gemm/scheduler/abi.h>

struct KernletAmpereParams {
  KernletTileSchedule schedule;
  /// The workspace for the partial sums of sliced tiles.
  void* partials;
};
