#include "check/enabled.h"

#include <utility>

#include "base/text.h"
#include "kernlet/base/hooks.h"
#include "kernlet/check/checking.h"
#include "os/files.h"

namespace kernlet {
namespace detail {
namespace {

const bool checks_by_default = leading_int(environment("KERNLET_CHECK")) != 0;
thread_local std::optional<bool> thread_checks;

}  // namespace

std::atomic<bool> may_be_checking = checks_by_default;

bool is_thread_checking() { return thread_checks.value_or(checks_by_default); }

std::optional<bool> exchange_checking(std::optional<bool> enabled) {
  if (enabled.value_or(false)) may_be_checking = true;
  return std::exchange(thread_checks, enabled);
}

void warn_unchecked(const std::string& kernel, const std::string& what) {
  const std::string message = cat(kernel, " is not fully checked. ", what);
  warn_once(message, message);
}

}  // namespace detail

Checking::Checking(bool enabled) : outer_(detail::exchange_checking(enabled)) {}

Checking::~Checking() { detail::exchange_checking(outer_); }

}  // namespace kernlet
