#pragma once

#include <Python.h>

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

// Calls into the core release the GIL. A fork waits until no other thread is in one, because the
// child would inherit that thread's locks and nothing to release them.
namespace kernlet::python {

/// Releases the GIL, once no fork is waiting.
PyThreadState* enter_core();
/// Never returns in a daemon thread once Python is exiting.
void leave_core(PyThreadState* state);

template <class Function>
auto without_gil(Function&& function) {
  if constexpr (std::is_void_v<decltype(function())>) {
    without_gil([&] { return function(), true; });
  } else {
    std::optional<decltype(function())> result;
    std::exception_ptr failure;
    PyThreadState* state = enter_core();
    try {
      result.emplace(function());
    } catch (const std::exception&) {
      // Python may end this thread when it asks for the GIL, which must not be inside a handler.
      failure = std::current_exception();
    }
    leave_core(state);
    if (!result) std::rethrow_exception(failure);
    return std::move(*result);
  }
}

/// Holds the GIL for a call from the core back into Python.
class CallbackScope {
 public:
  /// Throws Error in any thread but the main one once Python is exiting.
  CallbackScope();
  ~CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;

 private:
  PyGILState_STATE state_;
};

/// Drops a reference from any thread. At exit it may leave the object to the system.
void release_reference(PyObject* object) noexcept;

/// Registers what a fork and the exit need.
void guard_fork_and_exit();

bool is_main_thread();

}  // namespace kernlet::python
