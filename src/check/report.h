#pragma once

#include <functional>

#include "check/fault.h"
#include "check/source_lines.h"
#include "kernlet/base/error.h"
#include "kernlet/detail/host_abi.h"

namespace kernlet::detail {

/// The user's lines that a site came from: that of the access, then those of the calls that it was
/// inlined through.
using LinesOfSite = std::function<std::vector<SourceLine>(unsigned site)>;

KernelError report_fault(const Fault& fault, const CompiledKernel& kernel, KernletIndex grid,
                         KernletIndex block, const LinesOfSite& lines_of_site);

}  // namespace kernlet::detail
