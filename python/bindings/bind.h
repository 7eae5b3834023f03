#pragma once

#include "bindings/objects.h"

// Each adds its classes and functions to the extension module.
namespace kernlet::python {

void bind_array_spec(nb::module_& module);
void bind_auto(nb::module_& module);
void bind_cache(nb::module_& module);
void bind_checking(nb::module_& module);
void bind_epilogue(nb::module_& module);
void bind_derivative(nb::module_& module);
void bind_gemm(nb::module_& module);
void bind_gemm_planning(nb::module_& module);
void bind_hooks();
void bind_machine(nb::module_& module);
void bind_pickling(nb::module_& module);
void bind_module(nb::module_& module);
void bind_tensor_map(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_device_array(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_launcher(nb::module_& module);
void bind_quantize(nb::module_& module);
void bind_wrappers(nb::module_& module);
void bind_recording(nb::module_& module);
void bind_placeholder(nb::module_& module);
void bind_sequence(nb::module_& module);
void bind_xla(nb::module_& module);
void bind_pointer(nb::module_& module);
void bind_scalars(nb::module_& module);

}  // namespace kernlet::python
