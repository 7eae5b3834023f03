// Quantising, dequantising and loading whole arrays.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "base/tracing.h"
#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/gemm/autograd.h"
#include "bindings/gemm/results.h"
#include "bindings/gemm/wrappers.h"
#include "bindings/kernel/source_options.h"
#include "bindings/scalars/dtypes.h"
#include "gemm/problem/wrappers.h"
#include "gemm/quantize/formats.h"
#include "kernlet/gemm/checkpoint.h"
#include "kernlet/gemm/nvfp4.h"

namespace kernlet::python {
namespace {

gemm::Format to_format(nb::handle name) { return gemm::format_named(to_name(name, "the format")); }

/// For 8 bits: the values' dtype, and a block's rows and columns. None stands for a whole row.
nb::tuple format_layout(nb::handle name) {
  const auto& [text, dtype, log_rows, log_columns, scale, origin] =
      detail::info_of(to_format(name));
  return nb::make_tuple(
      to_str(name_of(dtype)), 1 << log_rows,
      log_columns == detail::kLogWholeAxis ? nb::none() : nb::cast(1 << log_columns));
}

/// Calls `launch` with the objects as arguments. With `notes_write`, the last is the caller's own.
template <class Launch>
void launch_on(std::span<PyObject* const> objects, bool notes_write, const Launch& launch) {
  const LaunchConfig config;
  Call call(objects.data(), objects.size(), &config);
  without_gil([&] { launch(call.arguments()); });
  const std::uint32_t last = objects.size() - 1;
  call.launched({&last, notes_write && !detail::TracingScope::current() ? 1U : 0U});
}

/// Python shows it once for each line that calls the package's function.
void warn_of_quantizing() {
  if (PyErr_WarnEx(PyExc_RuntimeWarning,
                   "quantize: x needs a gradient, but none is recorded, since a quantised matrix "
                   "is a constant. Pass x.detach(), or call it under torch.no_grad().",
                   2) != 0)
    throw nb::python_error();
}

/// The text of the encoding that `quantize` gives.
std::string encoding_for(nb::handle format, std::int64_t columns,
                         std::optional<std::int64_t> group) {
  return gemm::Encoding::for_quantizing(to_format(format), columns, group).to_string();
}

nb::object quantize_array(nb::handle x, nb::handle format_name, std::optional<std::int64_t> group,
                          nb::handle out) {
  const auto launch = [](Arguments both) { gemm::quantize(both[0], both[1]); };
  const gemm::Format format = to_format(format_name);
  if (needs_gradient(std::array{x.ptr()})) warn_of_quantizing();
  if (!out.is_none()) {
    launch_on(std::array{x.ptr(), out.ptr()}, true, launch);
    return nb::borrow(out);
  }
  detail::refuse_while_tracing("quantize without out=", "Pass out=.");
  PyObject* const object = x.ptr();
  const Call source(&object, 1);
  const Argument& read = source.arguments()[0];
  const std::vector<std::int64_t> shape = gemm::quantized_shape(read);
  const nb::object made =
      new_quantized(x, read, shape, gemm::Encoding::for_quantizing(format, shape.back(), group));
  launch_on(std::array{x.ptr(), made.ptr()}, false, launch);
  return finish_quantized(x, made);
}

nb::object dequantize_array(nb::handle quantized, nb::handle dtype) {
  detail::refuse_while_tracing("dequantize, which makes a new array,");
  PyObject* const object = quantized.ptr();
  const Call source(&object, 1);
  const detail::Unwrapped parts({"dequantize", "x", source.arguments()[0]});
  const nb::handle like = innermost(quantized.ptr());
  const Argument& read = innermost(source.arguments()[0]);
  const nb::object made =
      new_result(like, read, parts.values().array().shape(), to_item_type(dtype).dtype);
  launch_on(std::array{quantized.ptr(), made.ptr()}, false,
            [](Arguments both) { gemm::dequantize(both[0], both[1]); });
  return finish_result(like, made);
}

/// `config` is flat, and holds text.
nb::object load_layer(const nb::dict& tensors, const nb::dict& config) {
  detail::refuse_while_tracing("load_quantized, which makes a new array,");
  gemm::CheckpointLayer::Config entries;
  for (const auto [key, value] : config) entries[to_string(key)] = to_string(value);
  std::vector<std::string> names;
  std::vector<PyObject*> objects;
  for (const auto [name, tensor] : tensors) {
    names.push_back(to_name(name, "a tensor's name"));
    objects.push_back(tensor.ptr());
  }
  const Call source(objects.data(), objects.size());
  gemm::CheckpointLayer::Tensors named;
  for (std::size_t i = 0; i < names.size(); ++i) named.emplace(names[i], source.arguments()[i]);
  const auto layer = without_gil([&] { return gemm::CheckpointLayer(named, entries); });

  const nb::object like = tensors[layer.values_name().c_str()];
  const Argument& read = named.at(layer.values_name());
  const bool is_packed = layer.encoding().is_packed();
  const nb::object made = new_quantized(like, read, layer.shape(), layer.encoding(),
                                        is_packed ? nb::handle() : nb::handle(like));
  std::vector<PyObject*> all = objects;
  all.push_back(made.ptr());
  launch_on(all, false, [&](Arguments now) { layer.convert(now.back()); });
  if (is_packed) return finish_quantized(like, made);
  return made.attr("_with_parts")(nb::make_tuple(like, finish_result(like, made.attr("scales"))));
}

nb::tuple quantize_to_nvfp4(nb::handle x) {
  detail::refuse_while_tracing("quantize_nvfp4, which makes new arrays,");
  if (needs_gradient(std::array{x.ptr()})) warn_of_quantizing();
  PyObject* const object = x.ptr();
  const Call source(&object, 1);
  const Argument& read = source.arguments()[0];
  const gemm::Nvfp4Shapes shapes = gemm::nvfp4_shapes(read);
  const nb::object made[] = {new_result(x, read, shapes.values, DType::Uint8),
                             new_result(x, read, shapes.scales, DType::Uint8),
                             new_result(x, read, Extents{1}, DType::Float32)};
  launch_on(std::array{x.ptr(), made[0].ptr(), made[1].ptr(), made[2].ptr()}, false,
            [](Arguments all) { gemm::quantize_nvfp4(all[0], all[1], all[2], all[3]); });
  const auto finish = [&](const nb::object& array) { return finish_result(x, array); };
  return nb::make_tuple(finish(made[0]), finish(made[1]), finish(made[2]));
}

}  // namespace

void bind_quantize(nb::module_& module) {
  module.def("_quantize", quantize_array, nb::arg().none(), nb::arg().none(), nb::arg().none(),
             nb::arg().none());
  module.def("_warn_of_quantizing", warn_of_quantizing);
  module.def("_dequantize", dequantize_array, nb::arg(), nb::arg().none());
  module.def(
      "_quantize_value",
      [](const gemm::Value& x, nb::handle format) { return gemm::quantize(x, to_format(format)); },
      nb::arg(), nb::arg().none());
  module.def("_format_layout", format_layout, nb::arg().none());
  module.def("_encoding_for", encoding_for, nb::arg().none(), nb::arg(), nb::arg().none());
  module.def("_check_encoding",
             [](nb::handle text) { gemm::Encoding::parse(to_name(text, "the format")); });
  module.def("_load_quantized", load_layer);
  module.def("_quantize_nvfp4", quantize_to_nvfp4, nb::arg().none());
}

}  // namespace kernlet::python
