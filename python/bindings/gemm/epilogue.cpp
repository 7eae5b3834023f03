// Values and their tracing. python/kernlet/gemm/_values.py gives them their operators.
#include "kernlet/gemm/epilogue.h"

#include "bindings/bind.h"
#include "bindings/kernel/source_options.h"
#include "kernlet/gemm/gemm.h"

namespace kernlet::python {
namespace {

gemm::Value apply(nb::handle operation, const nb::list& inputs) {
  std::vector<gemm::Value> values;
  for (const nb::handle input : inputs) values.push_back(nb::cast<gemm::Value>(input));
  return gemm::Value::apply(to_string(operation), std::move(values));
}

gemm::Gemm trace(nb::handle name, nb::handle operands, const nb::callable& function, int weights) {
  return gemm::Gemm({to_string(name), to_names(operands, "the operands"),
                     [&](std::span<const gemm::Value> inputs) {
                       nb::list values;
                       for (const gemm::Value& input : inputs) values.append(input);
                       return nb::cast<gemm::Value>(function(values));
                     },
                     weights});
}

nb::list steps(const gemm::Gemm& traced) {
  nb::list all;
  for (const auto& [operation, inputs, value] : traced.epilogue().steps()) {
    nb::list indices;
    for (const std::size_t input : inputs) indices.append(input);
    all.append(nb::make_tuple(to_text(operation), indices, value));
  }
  return all;
}

}  // namespace

void bind_epilogue(nb::module_& module) {
  nb::class_<gemm::Value>(module, "_Node").def(nb::init<double>());
  nb::class_<gemm::Gemm>(module, "_Gemm").def("steps", steps);
  module.def("_apply", apply);
  module.def("_trace", trace);
}

}  // namespace kernlet::python
