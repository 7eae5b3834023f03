#pragma once

#include <atomic>
#include <optional>
#include <string>

namespace kernlet::detail {

/// Whether any thread may have checking on. Until then a launch reads only this.
extern std::atomic<bool> may_be_checking;
bool is_thread_checking();

inline bool is_checking() {
  return may_be_checking.load(std::memory_order_relaxed) && is_thread_checking();
}

/// Sets this thread's own choice, and gives the one before it.
std::optional<bool> exchange_checking(std::optional<bool> enabled);

/// Says once for each kernel and reason what checking does not cover. `what` is a sentence.
void warn_unchecked(const std::string& kernel, const std::string& what);

}  // namespace kernlet::detail
