// The call of a product. Tracing, keyword operands and new arrays are left to kernlet.gemm.
#include <nanobind/stl/optional.h>

#include <algorithm>

#include "base/tracing.h"
#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/dtypes.h"
#include "bindings/errors.h"
#include "bindings/kernel.h"
#include "bindings/launch_options.h"
#include "bindings/loans.h"
#include "bindings/source_options.h"
#include "kernlet/gemm/nvfp4.h"
#include "launch/sequence/placeholder.h"

namespace kernlet::python {
namespace {

constexpr std::size_t kMostInputs = 2 + gemm::Epilogue::kMostOperands;

struct Keywords {
  explicit Keywords(PyObject* given) {
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; given && PyDict_Next(given, &at, &name, &value) != 0;) {
      const std::string_view key = nb::borrow<nb::str>(name).c_str();
      const nb::handle present = value == Py_None ? nullptr : value;
      if (key == "out") {
        out = present;
      } else if (key == "out_dtype") {
        if (present.is_valid()) out_dtype = to_item_type(present).dtype;
      } else if (key == "engine") {
        options.engine = gemm::engine_named(to_name(value, "the engine"));
      } else if (key == "tf32") {
        options.tf32 = static_cast<bool>(nb::bool_(nb::handle(value)));
      } else if (key == "stream") {
        if (present.is_valid()) options.stream = to_stream(present);
      } else {
        has_others = true;
      }
    }
  }

  nb::handle out;
  std::optional<DType> out_dtype;
  gemm::Options options;
  bool has_others = false;
};

/// A traced epilogue, or the NVFP4 product where there is none.
struct Product {
  static gemm::Nvfp4Inputs nvfp4(Arguments x) { return {x[0], x[1], x[2], x[3], x[4]}; }

  std::string name() const { return traced ? traced->epilogue().name() : "nvfp4_matmul"; }
  std::size_t input_count() const {
    return traced ? 1 + traced->epilogue().weights() + traced->epilogue().operands().size() : 5;
  }
  gemm::Result result(Arguments inputs) const {
    return traced ? traced->result(inputs) : gemm::nvfp4_result(nvfp4(inputs));
  }

  void run(Arguments inputs, const Argument& out, const gemm::Options& options) const {
    traced ? (*traced)(inputs, out, options) : gemm::nvfp4_matmul(nvfp4(inputs), out, options);
  }

  std::shared_ptr<const CompiledKernel> compile(Arguments inputs, const gemm::Output& out,
                                                const gemm::Options& options,
                                                const std::string& arch) const {
    return traced ? traced->compile(inputs, out, options, arch)
                  : gemm::compile_nvfp4(nvfp4(inputs), out, options, arch);
  }

  std::optional<gemm::Gemm> traced;
};

/// The base of the callables in kernlet.gemm. A call of the kind that was prepared runs no Python.
struct PyProduct {
  std::shared_ptr<const Product> prepared;
};

nb::object results_helper(const char* name) {
  return nb::module_::import_("kernlet.gemm._results").attr(name);
}

std::span<PyObject* const> items_of(nb::handle tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()),
          static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

void check_out_dtype(const Product& product, const Keywords& keywords, const Argument& out) {
  const detail::PlaceholderState* placeholder = detail::placeholder_in(out);
  const ArrayView* array = placeholder ? placeholder->layout() : out.array();
  if (!keywords.out_dtype || !array || *keywords.out_dtype == array->dtype()) return;
  throw ArgumentTypeError(cat(product.name(), ": out_dtype is ", name_of(*keywords.out_dtype),
                              ", but out is ",
                              Argument(*array, placeholder ? "array" : out.origin()).describe(),
                              ". Pass only one of them."));
}

void run_into(const Product& product, std::span<PyObject* const> inputs, nb::handle out,
              const Keywords& keywords) {
  PyObject* objects[kMostInputs + 1];
  *std::ranges::copy(inputs, objects).out = out.ptr();
  const LaunchConfig config{.stream = keywords.options.stream};
  return_finished_loans();
  Call call(objects, inputs.size() + 1, &config);
  const Arguments all = call.arguments();
  check_out_dtype(product, keywords, all.back());
  without_gil([&] { product.run(all.first(inputs.size()), all.back(), keywords.options); });
  // A new array has no history, and a sequence's function has written nothing yet.
  const auto position = static_cast<std::uint32_t>(inputs.size());
  call.launched({&position, keywords.out.is_valid() && !detail::TracingScope::current() ? 1U : 0U});
}

nb::object new_array(nb::handle like, const Argument& read, std::span<const std::int64_t> shape,
                     DType dtype) {
  const Device device = read.array()->device();
  return results_helper("new_array")(like, to_tuple(shape), to_text(name_of(dtype)),
                                     device.is_gpu() ? nb::cast(device.index()) : nb::none());
}

DType result_dtype(const Product& product, const Keywords& keywords, const gemm::Result& result) {
  const DType dtype = keywords.out_dtype.value_or(result.dtype);
  if (is_real_float(dtype) && dtype != DType::Float64) return dtype;
  throw ArgumentTypeError(
      cat(product.name(), ", out_dtype: expected float16, bfloat16, float32 or an FP8 type, got ",
          name_of(dtype), '.'));
}

/// Checks the inputs as a call does.
void check_product(std::optional<gemm::Gemm> traced, const nb::tuple& inputs,
                   const nb::dict& given) {
  const Product product{std::move(traced)};
  const Call call(items_of(inputs).data(), inputs.size());
  result_dtype(product, Keywords(given.ptr()), product.result(call.arguments()));
}

nb::object run(const Product& product, nb::handle tuple, const Keywords& keywords) {
  const std::span<PyObject* const> inputs = items_of(tuple);
  if (keywords.out.is_valid()) {
    run_into(product, inputs, keywords.out, keywords);
    return nb::borrow(keywords.out);
  }
  if (detail::TracingScope::current())
    detail::refuse_while_tracing(product.name() + " without out=", "Pass out=.");
  if (keywords.options.stream) {
    throw ArgumentValueError(
        cat(product.name(), ": stream= needs out=, since a new array would belong to the current ",
            "stream. Pass out, or make that stream the current one."));
  }
  const Call call(inputs.data(), inputs.size());
  const gemm::Result result = product.result(call.arguments());
  const DType dtype = result_dtype(product, keywords, result);
  const nb::object out = new_array(inputs[0], call.arguments()[0], result.shape, dtype);
  run_into(product, inputs, out, keywords);
  return results_helper("finish")(nb::handle(inputs[0]), out);
}

PyObject* call_product(PyObject* self, PyObject* arguments, PyObject* given) {
  return guarded([&] {
    const Keywords keywords(given);
    // A copy, since another thread may prepare another kind of call.
    const std::shared_ptr<const Product> product =
        nb::inst_ready(self) ? nb::inst_ptr<PyProduct>(self)->prepared : nullptr;
    if (product && !keywords.has_others && items_of(arguments).size() == product->input_count())
      return run(*product, arguments, keywords).release().ptr();
    const nb::object inputs = nb::handle(self).attr("_bind")(
        nb::handle(arguments), given ? nb::borrow(given) : nb::dict());
    const Product bound{nb::cast<std::optional<gemm::Gemm>>(inputs[0])};
    nb::cast<PyProduct&>(nb::handle(self)).prepared = std::make_shared<const Product>(bound);
    return run(bound, nb::tuple(inputs[1]), keywords).release().ptr();
  });
}

/// Calls `use` with the output that the keywords describe, and without the GIL.
template <class Use>
auto with_output(const Product& product, const Keywords& keywords, Arguments inputs,
                 const Use& use) {
  PyObject* out = keywords.out.ptr();
  const Call call(&out, out ? 1 : 0);
  if (out) check_out_dtype(product, keywords, call.arguments()[0]);
  const gemm::Output output = out ? gemm::Output(call.arguments()[0])
                                  : keywords.out_dtype.value_or(product.result(inputs).dtype);
  return without_gil([&] { return use(output); });
}

PyCompiledKernel compile_product(std::optional<gemm::Gemm> traced, const nb::tuple& inputs,
                                 const nb::dict& given, nb::handle arch) {
  const Product product{std::move(traced)};
  const Keywords keywords(given.ptr());
  const std::string target = arch.is_none() ? "" : to_name(arch, "arch, such as \"sm_90a\"");
  const Call call(items_of(inputs).data(), inputs.size());
  return {with_output(product, keywords, call.arguments(), [&](const gemm::Output& out) {
    return product.compile(call.arguments(), out, keywords.options, target);
  })};
}

nb::list tune(const gemm::Gemm& traced, const nb::tuple& inputs, const nb::dict& given) {
  const Keywords keywords(given.ptr());
  const LaunchConfig config{.stream = keywords.options.stream};
  const Call call(items_of(inputs).data(), inputs.size(), &config);
  const auto measure = [&](const gemm::Output& out) {
    return traced.tune(call.arguments(), out, keywords.options);
  };
  nb::list trials;
  for (const auto& [plan, time] : with_output({traced}, keywords, call.arguments(), measure))
    trials.append(nb::make_tuple(to_text(plan), time));
  return trials;
}

nb::tuple quantize(nb::handle x) {
  detail::refuse_while_tracing("quantize_nvfp4, which makes new arrays,");
  PyObject* objects[4] = {x.ptr()};
  const Call source(objects, 1);
  const Argument& read = source.arguments()[0];
  const gemm::Nvfp4Shapes shapes = gemm::nvfp4_shapes(read);
  const nb::object made[] = {new_array(x, read, shapes.values, DType::Uint8),
                             new_array(x, read, shapes.scales, DType::Uint8),
                             new_array(x, read, Extents{1}, DType::Float32)};
  for (int i = 0; i < 3; ++i) objects[i + 1] = made[i].ptr();
  const LaunchConfig config;
  Call call(objects, 4, &config);
  const Arguments all = call.arguments();
  without_gil([&] { gemm::quantize_nvfp4(all[0], all[1], all[2], all[3]); });
  call.launched({});
  const nb::object finish = results_helper("finish");
  return nb::make_tuple(finish(x, made[0]), finish(x, made[1]), finish(x, made[2]));
}

}  // namespace

void bind_gemm(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_product)}, {}};
  nb::class_<PyProduct>(module, "_Product", nb::type_slots(slots)).def(nb::init<>());
  module.def("_compile_product", compile_product, nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("_check_product", check_product, nb::arg().none(), nb::arg(), nb::arg());
  module.def("_tune_product", tune);
  module.def("_quantize_nvfp4", quantize, nb::arg().none());
}

}  // namespace kernlet::python
