#pragma once

#include <functional>

#include "kernlet/launch/kernel.h"

// These give the median microseconds of one call, with a cold L2 cache. They run it on copies of
// what it writes, and wait for the GPU.
namespace kernlet {

double benchmark(const Launcher& launcher, Arguments arguments);

/// The sum for the GEMMs that `calls` makes, each by itself.
double benchmark(const std::function<void()>& calls);

}  // namespace kernlet
