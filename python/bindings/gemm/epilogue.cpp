// Values and their tracing. python/kernlet/gemm/_values.py gives them their operators.
#include "kernlet/gemm/epilogue.h"

#include <climits>

#include "bindings/bind.h"
#include "bindings/gemm/traced.h"
#include "bindings/kernel/source_options.h"
#include "bindings/scalars/dtypes.h"
#include "expr/replay.h"
#include "gemm/expression.h"

namespace kernlet::python {
namespace {

namespace expr = detail::expr;

std::vector<gemm::Value> to_values(nb::handle nodes) {
  std::vector<gemm::Value> values;
  for (const nb::handle node : nodes) values.push_back(nb::cast<gemm::Value>(node));
  return values;
}

gemm::Value reduce(nb::handle operation, const gemm::Value& x, nb::handle axis, bool keepdims) {
  std::optional<int> which;
  if (!axis.is_none())
    which = static_cast<int>(
        std::clamp<std::int64_t>(require_integer(axis, "the axis"), INT_MIN, INT_MAX));
  return gemm::Value::reduce(to_string(operation), x, which, keepdims);
}

/// `function` gives a node, or a tuple of them.
PyGemm trace(nb::handle name, nb::handle operands, const nb::callable& function, int weights) {
  bool gives_tuple = false;
  const auto call = [&](std::span<const gemm::Value> inputs) {
    const nb::object results = function(tuple_of(inputs, [](const gemm::Value& x) { return x; }));
    gives_tuple = nb::isinstance<nb::tuple>(results);
    return to_values(gives_tuple ? results : nb::make_tuple(results));
  };
  gemm::Gemm traced({to_string(name), to_names(operands, "the operands"), call, weights});
  return {std::move(traced), gives_tuple};
}

nb::tuple shape_tuple(const expr::Shape& shape) {
  return nb::make_tuple(shape.width, static_cast<int>(shape.reduced), shape.keepdims);
}

/// All of a trace, as tuples of text and numbers. Pickles of version 2 hold this.
nb::tuple to_outline(const PyGemm& traced) {
  const gemm::Epilogue& epilogue = traced.gemm.epilogue();
  const detail::Expression& expression = epilogue.expression();
  const auto step = [](const expr::Node& node) {
    return nb::make_tuple(to_text(node.operation->name), tuple_of(node.inputs, std::identity{}),
                          node.value, shape_tuple(node.shape));
  };
  return nb::make_tuple(to_text(epilogue.name()), tuple_of(epilogue.operands(), to_text),
                        epilogue.weights(), tuple_of(expression.graph.nodes(), step),
                        tuple_of(expression.graph.results(), std::identity{}), traced.gives_tuple,
                        static_cast<int>(expression.author));
}

std::vector<expr::NodeId> to_ids(nb::handle ids) {
  const std::vector<std::int64_t> all = to_sizes(ids, "the steps");
  return {all.begin(), all.end()};
}

int small_integer(nb::handle number, int least, int most) {
  const std::int64_t value = require_integer(number, "a part of an epilogue");
  if (value >= least && value <= most) return static_cast<int>(value);
  throw ArgumentValueError("This epilogue is damaged. Save it again.");
}

PyGemm from_outline(nb::handle outline) {
  const std::string name = to_string(outline[0]);
  std::vector<std::string> operands;
  for (const nb::handle operand : outline[1]) operands.push_back(to_string(operand));
  const int weights = small_integer(outline[2], 1, 2);
  std::vector<expr::StoredNode> nodes;
  for (const nb::handle step : outline[3]) {
    const nb::object shape = step[3];
    nodes.push_back(
        {to_string(step[0]),
         to_ids(step[1]),
         static_cast<double>(nb::float_(step[2])),
         {small_integer(shape[0], -1, 1), static_cast<expr::Axes>(small_integer(shape[1], 0, 3)),
          static_cast<bool>(nb::bool_(shape[2]))}});
  }
  auto expression = std::make_shared<const detail::Expression>(
      expr::replay(name, weights + operands.size(), nodes, to_ids(outline[4])),
      static_cast<detail::Author>(small_integer(outline[6], 0, 2)));
  return {gemm::Gemm({name, std::move(operands), weights, std::move(expression)}),
          static_cast<bool>(nb::bool_(outline[5]))};
}

}  // namespace

void bind_epilogue(nb::module_& module) {
  nb::class_<gemm::Value>(module, "_Node").def(nb::init<double>());
  nb::class_<PyGemm>(module, "_Gemm", nb::is_weak_referenceable())
      .def("outline", to_outline)
      .def_ro("gives_tuple", &PyGemm::gives_tuple)
      .def_prop_ro("name", [](const PyGemm& self) { return to_text(self.name()); })
      .def_ro("recorded", &PyGemm::recorded)
      .def_prop_ro("weights", [](const PyGemm& self) { return self.gemm.epilogue().weights(); })
      .def_prop_ro("input_count",
                   [](const PyGemm& self) {
                     return 1 + self.gemm.epilogue().expression().graph.input_count();
                   })
      .def_prop_ro("quantized",
                   [](const PyGemm& self) {
                     return tuple_of(self.gemm.epilogue().expression().usage.results,
                                     [](const auto& result) { return result.is_quantized; });
                   })
      .def_prop_ro("is_derived",
                   [](const PyGemm& self) {
                     return self.gemm.epilogue().expression().author == detail::Author::Derivative;
                   })
      .def("shapes", [](const PyGemm& self) {
        return tuple_of(self.gemm.epilogue().expression().usage.results,
                        [](const auto& result) { return shape_tuple(result.shape); });
      });
  module.def("_apply", [](nb::handle operation, const nb::list& inputs) {
    return gemm::Value::apply(to_string(operation), to_values(inputs));
  });
  module.def("_reduce", reduce, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def(
      "_cast",
      [](const gemm::Value& x, nb::handle dtype) {
        return gemm::cast(x, to_item_type(dtype).dtype);
      },
      nb::arg(), nb::arg().none());
  module.def("_softplus", gemm::softplus);
  module.def("_trace", trace);
  module.def("_from_outline", from_outline);
}

}  // namespace kernlet::python
