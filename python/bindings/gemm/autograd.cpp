#include "bindings/gemm/autograd.h"

#include <algorithm>

namespace kernlet::python {
namespace {

/// References that are never dropped.
struct TorchState {
  PyTypeObject* tensor;
  nb::handle is_grad_enabled, is_autocast_enabled, dispatch_modes, forward_ad;
};

/// Null until the program has imported torch.
const TorchState* torch_state() {
  // The GIL guards it.
  static TorchState state{};
  if (state.tensor) [[likely]] {
    return &state;
  }
  static PyObject* const name = interned("torch.autograd.forward_ad");
  const nb::handle forward_ad = PyDict_GetItem(PyImport_GetModuleDict(), name);
  if (!forward_ad.is_valid()) return nullptr;
  const auto find = [](const char* module, const char* attribute) {
    return if_imported(module, attribute).release();
  };
  state = {reinterpret_cast<PyTypeObject*>(find("torch", "Tensor").ptr()),
           find("torch._C", "is_grad_enabled"), find("torch._C", "_is_any_autocast_enabled"),
           find("torch._C", "_len_torch_dispatch_stack"), forward_ad.inc_ref()};
  return state.tensor ? &state : nullptr;
}

bool answers_yes(nb::handle function) {
  return PyObject_IsTrue(own(PyObject_CallNoArgs(function.ptr())).ptr()) == 1;
}

}  // namespace

bool is_tensor(PyObject* object) {
  const TorchState* torch = torch_state();
  return torch && PyObject_TypeCheck(object, torch->tensor);
}

bool needs_gradient(std::span<PyObject* const> inputs) {
  static PyObject* const name = interned("requires_grad");
  const auto asks = [](PyObject* x) { return is_tensor(x) && attribute(x, name).ptr() == Py_True; };
  return std::ranges::any_of(inputs, asks) && answers_yes(torch_state()->is_grad_enabled);
}

bool is_in_torch_mode(PyObject* a) {
  static PyObject* const level = interned("_current_level");
  if (!is_tensor(a)) return false;
  const TorchState& torch = *torch_state();
  return answers_yes(torch.is_autocast_enabled) || answers_yes(torch.dispatch_modes) ||
         nb::cast<int>(attribute(torch.forward_ad, level)) >= 0;
}

}  // namespace kernlet::python
