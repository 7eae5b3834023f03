#pragma once

#include "compile/compiler.h"

// What a source gets on the CPU when it includes one of CUDA's headers.
namespace kernlet::detail {

/// kernlet's device headers, and its own versions of CUDA's. They need nothing installed.
HeaderTexts host_headers();

/// Those, and one for each other NVIDIA header that the source names. It is a wrapper of NVIDIA's
/// own where that builds for the host. Otherwise it declares next to nothing, so that only a kernel
/// which uses that library fails.
HeaderTexts host_headers_for(const CompileRequest& request, bool has_cuda);

}  // namespace kernlet::detail
