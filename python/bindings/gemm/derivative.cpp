// An epilogue's derivative, as the plain tuples that kernlet._torch runs.
#include "kernlet/gemm/derivative.h"

#include "bindings/bind.h"
#include "bindings/gemm/traced.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

using gemm::Derivative;

nb::tuple dtype_names(const std::vector<DType>& dtypes) {
  return tuple_of(dtypes, [](DType dtype) { return to_str(name_of(dtype)); });
}

/// Each of `wanted` is None, or the members of a Derivative::Wanted.
void make_derivative(Derivative* self, const PyGemm& function, const nb::tuple& wanted,
                     const nb::tuple& results, nb::handle saved) {
  std::vector<std::optional<Derivative::Wanted>> all;
  for (const nb::handle one : wanted) {
    all.emplace_back();
    if (one.is_none()) continue;
    all.back() = {to_item_type(one[0]).dtype, nb::cast<bool>(one[1]), nb::cast<bool>(one[2]),
                  nb::cast<bool>(one[3])};
  }
  std::vector<DType> dtypes;
  for (const nb::handle dtype : results) dtypes.push_back(to_item_type(dtype).dtype);
  new (self) Derivative(function.gemm, all, dtypes, to_item_type(saved).dtype);
}

nb::object source_tuple(const std::optional<Derivative::Source>& source) {
  if (!source) return nb::none();
  return nb::make_tuple(static_cast<int>(source->kind), source->index);
}

nb::object pass_tuple(const std::optional<Derivative::Pass>& pass) {
  if (!pass) return nb::none();
  return nb::make_tuple(PyGemm{pass->gemm, true}, dtype_names(pass->dtypes),
                        tuple_of(pass->operands, source_tuple));
}

nb::object backward_tuple(const std::optional<Derivative::Backward>& backward) {
  if (!backward) return nb::none();
  return nb::make_tuple(pass_tuple(backward->ties), pass_tuple(backward->pass),
                        tuple_of(backward->gradients, source_tuple));
}

}  // namespace

void bind_derivative(nb::module_& module) {
  nb::class_<Derivative>(module, "_Derivative")
      .def("__init__", make_derivative)
      .def("forward",
           [](const Derivative& self) {
             return nb::make_tuple(PyGemm{self.forward(), true},
                                   dtype_names(self.forward_dtypes()));
           })
      .def("backward",
           [](const Derivative& self, const nb::tuple& given) {
             std::vector<bool> flags;
             for (const nb::handle flag : given) flags.push_back(nb::cast<bool>(flag));
             return backward_tuple(self.backward(flags));
           })
      .def("fused_backward", [](const Derivative& self, bool adds_gradient) {
        return backward_tuple(self.fused_backward(adds_gradient));
      });
}

}  // namespace kernlet::python
