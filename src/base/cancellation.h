#pragma once

#include <stop_token>

namespace kernlet::detail {

/// Only the caller's thread hears of an interrupt. A thread that works for it has a token here, and
/// check_interrupt() throws once that is stopped.
inline thread_local std::stop_token cancellation;

}  // namespace kernlet::detail
