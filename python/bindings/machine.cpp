// What `kernlet doctor` reports. Each function raises the SetupError that a launch would.
#include "bindings/bind.h"
#include "compile/toolchain/discovery.h"
#include "compile/toolchain/gxx.h"
#include "kernlet/compile/toolchain.h"
#include "kernlet/cuda/device.h"

namespace kernlet::python {

void bind_machine(nb::module_& module) {
  module.def("_toolchain", [] {
    const Toolchain& tools = toolchain();
    nb::list folders;
    for (const auto& folder : tools.include_dirs) folders.append(to_text(folder.string()));
    return nb::make_tuple(to_text(tools.version), to_text(tools.nvrtc.string()), folders);
  });
  module.def("_toolchain_reason", [] { return to_text(toolchain().reason); });
  module.def("_nvcc",
             [] { return to_text(detail::find_nvcc(detail::current_roots()).program.string()); });
  module.def("_cutlass",
             [] { return to_text(detail::find_cutlass(detail::current_roots()).string()); });
  module.def("_host_compiler", [] { return to_text(detail::find_gxx().string()); });
  module.def("_driver_version", [] { return to_text(driver_version()); });
  module.def("_gpu", [](int index) {
    const Device gpu = Device::gpu(index);
    return nb::make_tuple(to_text(gpu_name(gpu)), to_text(arch_of(gpu)));
  });
}

}  // namespace kernlet::python
