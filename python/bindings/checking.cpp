#include "bindings/bind.h"
#include "check/enabled.h"

namespace kernlet::python {

void bind_checking(nb::module_& module) {
  module.def(
      "_exchange_checking",
      [](nb::handle enabled) {
        const std::optional<bool> before = detail::exchange_checking(
            enabled.is_none() ? std::nullopt : std::optional(enabled.ptr() == Py_True));
        return before ? nb::cast(*before) : nb::none();
      },
      nb::arg().none());
}

}  // namespace kernlet::python
