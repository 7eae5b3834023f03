// The call of a GEMM. Tracing and keyword operands are left to kernlet.gemm.
#include "bindings/call.h"

#include "base/tracing.h"
#include "bindings/arrays/pending_borrows.h"
#include "bindings/bind.h"
#include "bindings/errors.h"
#include "bindings/gemm/keywords.h"
#include "bindings/gemm/results.h"
#include "gemm/problem/problem.h"
#include "gemm/quantize/nvfp4.h"
#include "kernlet/gemm/nvfp4.h"

namespace kernlet::python {
namespace {

/// The base of the callables in kernlet.gemm. A call with the same number of positional inputs as
/// the last one runs no Python.
struct PyGemmFunction {
  std::optional<gemm::Gemm> last;
  std::size_t input_count = 0;
};

void run_into(const gemm::Gemm& function, std::span<PyObject* const> inputs, nb::handle out,
              const GemmKeywords& keywords) {
  PyObject* objects[detail::kMostMatrices + detail::kMostOperands + 1];
  *std::ranges::copy(inputs, objects).out = out.ptr();
  const LaunchConfig config{.stream = keywords.options.stream};
  release_finished_borrows();
  Call call(objects, inputs.size() + 1, &config);
  const Arguments all = call.arguments();
  keywords.check_out_dtype(function, all.back());
  without_gil([&] { function(all.first(inputs.size()), all.back(), keywords.options); });
  // A new array has no history, and a sequence's function has written nothing yet.
  const auto position = static_cast<std::uint32_t>(inputs.size());
  call.launched({&position, keywords.out.is_valid() && !detail::TracingScope::current() ? 1U : 0U});
}

DType result_dtype(const gemm::Gemm& function, const GemmKeywords& keywords,
                   const gemm::Result& result) {
  const DType dtype = keywords.out_dtype.value_or(result.dtype);
  if (is_real_float(dtype) && dtype != DType::Float64) return dtype;
  throw ArgumentTypeError(
      cat(function.epilogue().name(),
          ", out_dtype: expected float16, bfloat16, float32 or an FP8 type, got ", name_of(dtype),
          '.'));
}

/// Checks the inputs as a call does.
void check_gemm(const gemm::Gemm& function, const nb::tuple& inputs, const nb::dict& given) {
  const Call call(tuple_items(inputs).data(), inputs.size());
  result_dtype(function, GemmKeywords(given.ptr()), function.result(call.arguments()));
}

nb::object run_gemm(const gemm::Gemm& function, nb::handle tuple, const GemmKeywords& keywords) {
  const std::span<PyObject* const> inputs = tuple_items(tuple);
  if (keywords.out.is_valid()) {
    run_into(function, inputs, keywords.out, keywords);
    return nb::borrow(keywords.out);
  }
  const std::string& name = function.epilogue().name();
  if (detail::TracingScope::current())
    detail::refuse_while_tracing(name + " without out=", "Pass out=.");
  if (keywords.options.stream) {
    throw ArgumentValueError(
        cat(name, ": stream= needs out=, since a new array would belong to the current ",
            "stream. Pass out, or make that stream the current one."));
  }
  const Call call(inputs.data(), inputs.size());
  const gemm::Result result = function.result(call.arguments());
  const DType dtype = result_dtype(function, keywords, result);
  const nb::object out = new_result(inputs[0], call.arguments()[0], result.shape, dtype);
  run_into(function, inputs, out, keywords);
  return finish_result(inputs[0], call.arguments()[0], out);
}

PyObject* call_gemm(PyObject* self, PyObject* arguments, PyObject* given) {
  return guarded([&] {
    const GemmKeywords keywords(given);
    const auto* state = nb::inst_ready(self) ? nb::inst_ptr<PyGemmFunction>(self) : nullptr;
    if (state && state->last && !keywords.has_others &&
        tuple_items(arguments).size() == state->input_count) {
      // A copy, since another thread may make another kind of call.
      return run_gemm(gemm::Gemm(*state->last), arguments, keywords).release().ptr();
    }
    const nb::object bound = nb::handle(self).attr("_bind")(nb::handle(arguments),
                                                            given ? nb::borrow(given) : nb::dict());
    const auto function = nb::cast<gemm::Gemm>(bound[0]);
    const nb::tuple inputs(bound[1]);
    nb::cast<PyGemmFunction&>(nb::handle(self)) = {function, inputs.size()};
    return run_gemm(function, inputs, keywords).release().ptr();
  });
}

nb::tuple quantize(nb::handle x) {
  detail::refuse_while_tracing("quantize_nvfp4, which makes new arrays,");
  PyObject* objects[4] = {x.ptr()};
  const Call source(objects, 1);
  const Argument& read = source.arguments()[0];
  const gemm::Nvfp4Shapes shapes = gemm::nvfp4_shapes(read);
  const nb::object made[] = {new_result(x, read, shapes.values, DType::Uint8),
                             new_result(x, read, shapes.scales, DType::Uint8),
                             new_result(x, read, Extents{1}, DType::Float32)};
  for (int i = 0; i < 3; ++i) objects[i + 1] = made[i].ptr();
  const LaunchConfig config;
  Call call(objects, 4, &config);
  const Arguments all = call.arguments();
  without_gil([&] { gemm::quantize_nvfp4(all[0], all[1], all[2], all[3]); });
  call.launched({});
  const auto finish = [&](const nb::object& array) { return finish_result(x, read, array); };
  return nb::make_tuple(finish(made[0]), finish(made[1]), finish(made[2]));
}

}  // namespace

void bind_gemm(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_gemm)}, {}};
  nb::class_<PyGemmFunction>(module, "_GemmFunction", nb::type_slots(slots)).def(nb::init<>());
  module.def("_check_gemm", check_gemm);
  module.def("_nvfp4_gemm", [] { return detail::nvfp4_gemm(); });
  module.def("_quantize_nvfp4", quantize, nb::arg().none());
}

}  // namespace kernlet::python
