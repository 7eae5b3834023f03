#pragma once

#include <string>
#include <string_view>

// NVIDIA's libraries, by the names of their headers.
namespace kernlet::detail {

bool is_nvidia_header(std::string_view name);

/// The command that installs the header's package. It is empty if no package of its own has it.
std::string install_command_for(std::string_view header);

}  // namespace kernlet::detail
