#include "bindings/gil.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "base/exit_barrier.h"
#include "bindings/objects.h"

namespace kernlet::python {
namespace {

// The GIL guards both counts.
int calls_in_core = 0;
int waiting_forks = 0;
/// This thread's calls in the core that have called back into Python. A fork from there cannot wait
/// for them, and they cannot wait for another thread's fork.
thread_local int own_calls = 0;
thread_local bool is_forking = false;
std::atomic<bool> finalizing = false;
/// Callbacks that have the GIL or wait for it.
std::atomic<int> callbacks = 0;

/// Python ends a daemon thread by unwinding it, which would drop our objects without the GIL.
template <class Take>
auto or_sleep_for_good(const Take& take_gil) {
  try {
    return take_gil();
  } catch (...) {
    for (;;) pause();
  }
}

void let_others_run() {
  PyThreadState* state = PyEval_SaveThread();
  usleep(200);
  or_sleep_for_good([&] { PyEval_RestoreThread(state); });
}

[[gnu::cold, gnu::noinline]] void wait_for_forks() {
  while (waiting_forks > 0 && own_calls == 0 && !is_forking) let_others_run();
}

void before_fork() {
  ++waiting_forks;
  is_forking = true;
  while (calls_in_core > own_calls) let_others_run();
}

}  // namespace

// gettid() came with glibc 2.30.
bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

PyThreadState* enter_core() {
  if (waiting_forks > 0) [[unlikely]] {
    wait_for_forks();
  }
  ++calls_in_core;
  return PyEval_SaveThread();
}

void leave_core(PyThreadState* state) {
  or_sleep_for_good([&] { PyEval_RestoreThread(state); });
  --calls_in_core;
}

CallbackScope::CallbackScope() {
  // A daemon thread would never get the GIL, and the exit would wait for its compile for ever.
  ++callbacks;
  if (finalizing && !is_main_thread()) {
    --callbacks;
    throw Error("Python is exiting.");
  }
  state_ = or_sleep_for_good(PyGILState_Ensure);
  own_calls += state_ == PyGILState_UNLOCKED;
}

CallbackScope::~CallbackScope() {
  own_calls -= state_ == PyGILState_UNLOCKED;
  --callbacks;
  PyGILState_Release(state_);
}

void release_reference(PyObject* object) noexcept {
  if (finalizing && !is_main_thread()) return;
  const PyGILState_STATE state = or_sleep_for_good(PyGILState_Ensure);
  Py_DECREF(object);
  PyGILState_Release(state);
}

void guard_fork_and_exit() {
  using namespace nb::literals;
  nb::module_::import_("os").attr("register_at_fork")("before"_a = nb::cpp_function(before_fork),
                                                      "after_in_parent"_a = nb::cpp_function([] {
                                                        --waiting_forks;
                                                        is_forking = false;
                                                      }),
                                                      "after_in_child"_a = nb::cpp_function([] {
                                                        waiting_forks = 0;
                                                        callbacks = own_calls;
                                                        is_forking = false;
                                                      }));
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    finalizing = true;
    while (callbacks > 0) let_others_run();
  }));
  // It runs last, so that the program's own exit handlers can still compile.
  Py_AtExit(detail::prepare_for_exit);
}

}  // namespace kernlet::python
