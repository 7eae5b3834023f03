#include "bindings/arrays/pending_borrows.h"
#include "bindings/bind.h"
#include "bindings/errors.h"
#include "bindings/kernel/source_options.h"
#include "bindings/scalars/dtypes.h"
#include "kernlet/cuda/device.h"

namespace kernlet::python {
namespace {

nb::object ceiling_divide(nb::handle a, nb::handle b) {
  const std::optional<std::int64_t> divisor = to_integer(b);
  if (!to_integer(a) || !divisor) {
    throw ArgumentTypeError(
        cat("cdiv takes two integers, got ", describe(a), " and ", describe(b), '.'));
  }
  if (*divisor == 0)
    throw ArgumentValueError("cdiv cannot divide by 0. Pass a positive block size.");
  return -(-nb::int_(a)).floor_div(nb::int_(b));
}

void bind_functions(nb::module_& module) {
  module.def("cdiv", ceiling_divide, nb::arg("a").none(), nb::arg("b").none(),
             "a / b, rounded up.");
  module.def("_dtype_name",
             [](nb::handle dtype) { return to_str(name_of(to_item_type(dtype).dtype)); });
  module.def("gpu_count", gpu_count, "The number of GPUs; 0 without a driver. Initialises CUDA.");
  module.def(
      "synchronize",
      [] {
        without_gil(synchronize);
        release_finished_borrows();
      },
      "Waits for all work on every GPU that this process uses.");
}

}  // namespace
}  // namespace kernlet::python

NB_MODULE(_core, module) {
  using namespace kernlet::python;
  // The readers keep their types for good, on purpose.
  nb::set_leak_warnings(false);
  module.attr("__version__") = KERNLET_VERSION;

  // Classes take their __module__ from here, and users know them by the package's name.
  const nb::object own_name = module.attr("__name__");
  module.attr("__name__") = "kernlet";
  bind_errors();
  bind_hooks();
  bind_functions(module);
  bind_scalars(module);
  bind_pointer(module);
  bind_launcher(module);
  bind_kernel(module);
  bind_auto(module);
  bind_module(module);
  bind_device_array(module);
  bind_tensor_map(module);
  module.attr("__name__") = own_name;
  bind_array_spec(module);
  bind_cache(module);
  bind_checking(module);
  bind_tuning(module);
  bind_epilogue(module);
  bind_derivative(module);
  bind_gemm(module);
  bind_gemm_planning(module);
  bind_quantize(module);
  bind_wrappers(module);
  bind_recording(module);
  bind_sequence(module);
  bind_xla(module);
  bind_machine(module);
  bind_pickling(module);

  add_python_toolchain_roots();
}
