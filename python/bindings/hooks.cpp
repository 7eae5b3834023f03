// The core calls these without the GIL.
#include "kernlet/base/hooks.h"

#include <unistd.h>

#include "bindings/bind.h"

namespace kernlet::python {

void bind_hooks() {
  set_warning_handler([](const std::string& message) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%U", to_text(message).ptr()) != 0)
      throw nb::python_error();
  });
  set_interrupt_check([] {
    if (gettid() != getpid()) return;  // Only the main thread handles signals.
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

}  // namespace kernlet::python
