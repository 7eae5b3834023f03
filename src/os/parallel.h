#pragma once

#include <cstddef>
#include <functional>

namespace kernlet::detail {

/// Those that this process may run on.
std::size_t core_count();

/// Calls `job` with each index under `count`, on a thread for each core. The first error or
/// interrupt cancels the other jobs, and is thrown when they have ended.
void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& job);

}  // namespace kernlet::detail
