#include "kernlet/base/hooks.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <set>

#include "base/cancellation.h"
#include "base/exit_barrier.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace {

std::atomic<void (*)(const std::string&)> warning_handler = nullptr;
std::atomic<void (*)()> interrupt_check = nullptr;

bool is_new(const std::string& topic) {
  static std::mutex mutex;  // Guards topics.
  static auto& topics = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return topics.insert(topic).second;
}

}  // namespace

void set_warning_handler(void (*handler)(const std::string&)) { warning_handler = handler; }

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void detail::warn_once(const std::string& topic, const std::string& message) {
  if (!is_new(topic)) return;
  if (const auto handler = warning_handler.load()) {
    handler(message);
  } else {
    std::fprintf(stderr, "kernlet: %s\n", message.c_str());
  }
}

void detail::check_interrupt() {
  require_not_exiting();
  if (cancellation.stop_requested()) throw Error("The work was cancelled.");
  if (const auto check = interrupt_check.load()) check();
}

}  // namespace kernlet
