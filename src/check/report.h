#pragma once

#include "check/fault.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

/// Puts a fault into words. Its launch's AddressSpace must still live.
KernelError report_fault(const Fault& fault, const CheckedLibrary& library,
                         const KernletLaunch& launch);

}  // namespace kernlet::detail
