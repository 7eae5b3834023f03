#pragma once

namespace kernlet::detail {

/// Whether the process has memory at the address.
bool is_mapped(const void* address);

}  // namespace kernlet::detail
