#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a compiled binary shows of its own behaviour. PTX and fatbins show nothing, so the answer
// for them is always true.
namespace kernlet::detail {

/// Whether it has a variable that a kernel or the host could change.
bool may_have_state(std::string_view binary);

/// The symbols of those variables, in an ELF image.
std::vector<std::string> state_variables(std::string_view binary);

/// Whether a kernel writes through a tensor map, which its signature cannot say.
bool may_store_by_tma(std::string_view binary, std::string_view symbol);

}  // namespace kernlet::detail
