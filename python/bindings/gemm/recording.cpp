#include "bindings/gemm/recording.h"

#include <vector>

#include "bindings/bind.h"
#include "bindings/gemm/autograd.h"
#include "bindings/gemm/wrappers.h"

namespace kernlet::python {
namespace {

/// What the forward pass needs of one GEMM. Its values are its flat inputs, and then its results.
struct ForwardStage {
  /// Takes a tuple of the flat inputs, and gives a tuple of results.
  nb::callable run;
  std::size_t input_count;
  /// The positions of the values that the backward pass reads.
  std::vector<std::int64_t> tensors, numbers;
};

/// The `forward` of an autograd function. A later stage's A is the result before it, and is not
/// among the inputs. The outputs are the results of all stages, the last stage's first.
nb::tuple run_stages(nb::handle context, const nb::tuple& stages, const nb::args& inputs) {
  static PyObject* const stages_name = interned("stages");
  static PyObject* const numbers_name = interned("numbers");
  static PyObject* const save = interned("save_for_backward");
  static PyObject* const materialize = interned("set_materialize_grads");
  const nb::list outputs;
  nb::list tensors;
  nb::list numbers;
  std::span<PyObject* const> rest = tuple_items(inputs);
  for (const nb::handle item : stages) {
    const auto& stage = nb::cast<const ForwardStage&>(item);
    nb::list values;
    if (!outputs.empty()) values.append(outputs[0]);
    for (; values.size() < stage.input_count && !rest.empty(); rest = rest.subspan(1))
      values.append(nb::handle(rest.front()));
    const nb::object results = stage.run(nb::tuple(values));
    values.extend(results);
    if (PyList_SetSlice(outputs.ptr(), 0, 0, results.ptr()) != 0) throw nb::python_error();
    for (const std::int64_t position : stage.tensors) tensors.append(values[position]);
    for (const std::int64_t position : stage.numbers) numbers.append(values[position]);
  }
  context.attr(stages_name) = stages;
  context.attr(numbers_name) = numbers;
  own(PyObject_Call(attribute(context, save).ptr(), nb::tuple(tensors).ptr(), nullptr));
  context.attr(materialize)(false);
  return nb::tuple(outputs);
}

nb::handle apply_to_plain_tensors() {
  // The GIL guards it. A static initialiser could deadlock, since an import may release the GIL.
  static nb::handle apply;
  if (!apply.is_valid())
    apply = nb::getattr(nb::module_::import_("kernlet._torch.recording"), "apply_to_plain_tensors")
                .release();
  return apply;
}

}  // namespace

nb::object repeat_recorded(const PyGemm& function, std::span<PyObject* const> inputs) {
  if (std::ranges::any_of(inputs, is_wrapper)) return {};
  const nb::object stages =
      nb::borrow(PyDict_GetItem(function.recorded.ptr(), gradient_signature(inputs).ptr()));
  if (!stages.is_valid()) return {};
  std::vector<PyObject*> arguments(inputs.size() + 1, stages.ptr());
  std::ranges::copy(inputs, arguments.begin() + 1);
  const nb::object outputs = own(PyObject_Vectorcall(apply_to_plain_tensors().ptr(),
                                                     arguments.data(), arguments.size(), nullptr));
  if (!function.gives_tuple) return outputs[0];
  const auto count = static_cast<Py_ssize_t>(function.gemm.epilogue().result_count());
  return own(PyTuple_GetSlice(outputs.ptr(), 0, count));
}

void bind_recording(nb::module_& module) {
  nb::class_<ForwardStage>(module, "_ForwardStage")
      .def("__init__", [](ForwardStage* self, nb::callable run, std::size_t count,
                          nb::handle tensors, nb::handle numbers) {
        new (self) ForwardStage{std::move(run), count, to_sizes(tensors, "tensors"),
                                to_sizes(numbers, "numbers")};
      });
  module.def("_run_stages", run_stages);
}

}  // namespace kernlet::python
