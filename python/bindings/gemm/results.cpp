#include "bindings/gemm/results.h"

#include <map>

#include "base/inline_vector.h"
#include "bindings/gemm/autograd.h"
#include "kernlet/base/error.h"

namespace kernlet::python {
namespace {

nb::handle results_module() {
  // The GIL guards it. A static initialiser could deadlock, since an import may release the GIL.
  static PyObject* module = nullptr;
  if (!module) module = nb::module_::import_("kernlet.gemm._results").release().ptr();
  return module;
}

nb::handle torch_dtype(DType dtype) {
  // The GIL guards it. The references are never dropped.
  static auto& known = *new std::map<DType, nb::handle>;
  if (const auto found = known.find(dtype); found != known.end()) return found->second;
  return known[dtype] =
             nb::getattr(nb::module_::import_("torch"), to_str(name_of(dtype))).release();
}

/// It runs no Python. torch parses separate sizes faster than a tuple of them, and no keyword
/// faster than one.
nb::object new_tensor(nb::handle like, std::span<const std::int64_t> shape,
                      std::optional<DType> other_dtype) {
  static PyObject* const new_empty = interned("new_empty");
  static PyObject* const dtype = interned("dtype");
  const nb::tuple sizes = to_tuple(shape);
  detail::InlineVector<PyObject*, ArrayView::kMaxRank + 2> arguments;
  arguments.push_back(like.ptr());
  for (const nb::handle size : sizes) arguments.push_back(size.ptr());
  if (shape.empty()) arguments.push_back(sizes.ptr());
  const std::size_t count = arguments.size();
  nb::object keywords;
  if (other_dtype) {
    arguments.push_back(torch_dtype(*other_dtype).ptr());
    keywords = nb::make_tuple(nb::handle(dtype));
  }
  return own(PyObject_VectorcallMethod(new_empty, arguments.begin(), count, keywords.ptr()));
}

}  // namespace

nb::object new_result(nb::handle like, const Argument& read, std::span<const std::int64_t> shape,
                      DType dtype) {
  if (is_jit_traced(like.ptr())) {
    throw ArgumentValueError(
        "torch.jit.trace would record a kernlet.gemm function's new tensor, and not the launch "
        "that fills it. Use torch.export, or make the GEMM an operator with "
        "kernlet.torch.product_op.");
  }
  if (is_tensor(like.ptr()))
    return new_tensor(like, shape,
                      dtype == read.array()->dtype() ? std::nullopt : std::optional(dtype));
  const Device device = read.array()->device();
  return results_module().attr("new_array")(
      like, to_tuple(shape), to_str(name_of(dtype)),
      device.is_gpu() ? nb::cast(device.index()) : nb::none());
}

nb::object finish_result(nb::handle like, const nb::object& array) {
  return is_tensor(like.ptr()) ? array : results_module().attr("finish")(like, array);
}

}  // namespace kernlet::python
