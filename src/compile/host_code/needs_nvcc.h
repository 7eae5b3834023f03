#pragma once

#include <cstdint>
#include <string_view>

#include "kernlet/compile/source.h"

namespace kernlet::detail {

enum class NeedsNvcc : std::uint8_t { No, Perhaps, Yes };

/// Reads why NVRTC failed. nvcc takes a second or more, so an error that it would only repeat, such
/// as an unknown name in a kernel, gives No.
NeedsNvcc needs_nvcc(const Source& source, std::string_view nvrtc_log);

}  // namespace kernlet::detail
