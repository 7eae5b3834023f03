#pragma once

#include <string>
#include <string_view>

namespace kernlet::detail {

/// The feature that the host compiler stumbled on, if its log shows one that needs a GPU.
std::string gpu_only_feature(std::string_view log);

}  // namespace kernlet::detail
