#pragma once

#include <string>

// How the library reaches the program around it. Any thread may call a hook. What a hook throws
// comes out of the kernlet call, which then has launched nothing, or only some blocks on the CPU.
namespace kernlet {

/// By default warnings go to standard error. Null restores that.
void set_warning_handler(void (*handler)(const std::string& message));

/// Called many times a second during a long compile or launch on the CPU, so that it can throw to
/// end that.
void set_interrupt_check(void (*check)());

namespace detail {

/// Warns, unless this process has warned about `topic` before.
void warn_once(const std::string& topic, const std::string& message);
void check_interrupt();

}  // namespace detail
}  // namespace kernlet
