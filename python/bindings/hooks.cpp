// The core calls these without the GIL.
#include "kernlet/base/hooks.h"

#include "bindings/bind.h"
#include "cuda/scratch.h"

namespace kernlet::python {

namespace {

std::shared_ptr<void> borrow_from_array_library(std::size_t bytes, Device gpu, Stream stream) {
  const CallbackScope gil;
  const nb::object block =
      nb::module_::import_("kernlet._memory")
          .attr("borrow")(bytes, gpu.index(), reinterpret_cast<std::uintptr_t>(stream));
  if (block.is_none()) return nullptr;
  return {share(block), to_address(block[0], "an address")};
}

}  // namespace

void bind_hooks() {
  set_warning_handler([](const std::string& message) {
    const CallbackScope gil;
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%U", to_text(message).ptr()) != 0)
      throw nb::python_error();
  });
  set_interrupt_check([] {
    if (!is_main_thread()) return;  // Only the main thread handles signals.
    const CallbackScope gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  detail::set_memory_lender(borrow_from_array_library);
  guard_fork_and_exit();
}

}  // namespace kernlet::python
