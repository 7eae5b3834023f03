#pragma once

#include "check/cpu/checked_library.h"
#include "kernlet/launch/argument.h"

namespace kernlet::detail {

/// Runs a launch that has passed all its other checks. `launch` needs only its grid and block.
/// Throws KernelError, with the kernel's name only if it has a fault.
void run_checked(const CheckedLibrary& library, KernletLaunch launch, std::size_t shared_bytes,
                 Arguments arguments, WrittenArguments written);

}  // namespace kernlet::detail
