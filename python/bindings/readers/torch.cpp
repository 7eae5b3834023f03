#include <algorithm>
#include <vector>

#include "bindings/dtypes.h"
#include "bindings/readers/exchange_table.h"
#include "bindings/readers/fields.h"

namespace kernlet::python {
namespace {

bool is_true(nb::handle value) { return value.ptr() == Py_True; }

/// Refuses the tensors whose memory does not hold their values. The exchange table exports some of
/// them without a word.
void require_plain(nb::handle tensor, const char* label) {
  const auto refuse = [&](std::string_view what, const char* remedy) {
    throw Refused({false, cat(what, ' ', label), remedy});
  };
  if (is_true(tensor.attr("is_conj")())) refuse("a lazily conjugated", "Pass x.resolve_conj().");
  if (is_true(tensor.attr("is_neg")())) refuse("a lazily negated", "Pass x.resolve_neg().");
  if (is_true(tensor.attr("is_meta"))) refuse("a meta", "It has no data. Pass a real tensor.");
  if (is_true(tensor.attr("is_nested"))) refuse("a nested", "Pass x.values(), or pad it.");
  if (is_true(tensor.attr("is_quantized"))) refuse("a quantized", "Pass x.int_repr().");
  if (const std::string layout = to_string(tensor.attr("layout")); layout != "torch.strided") {
    refuse(detail::contains(layout, "sparse") ? "a sparse" : "a non-strided",
           "Pass x.to_dense(), or its indices and values.");
  }
}

void require_storage(nb::handle tensor, const char* label) {
  if (nb::cast<std::int64_t>(tensor.attr("numel")()) == 0) return;
  try {
    const nb::object storage = tensor.attr("untyped_storage")();
    const bool fake = to_string(storage.attr("device")) == "meta";
    if (!fake && to_integer(storage.attr("data_ptr")()) != 0) return;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
  }
  throw Refused({false, cat(detail::with_article(label), " with no storage"),
                 "It stands for data that is elsewhere. Pass the plain tensor that holds it."});
}

/// Skips the checks above for tensors of a kind that has passed them.
///
/// Each of those properties is a bit of the tensor's dispatch key set, one word of its TensorImpl.
/// Asking torch for just one of them costs more than all the rest of reading a tensor. So this
/// finds the word, by comparing memory with torch's own getters, and remembers the values that
/// passed. Where it is not found, every tensor gets the full checks.
class PlainKinds {
 public:
  bool includes(PyObject* tensor) const {
    return !passed_.empty() && std::ranges::find(passed_, key_set(tensor)) != passed_.end();
  }

  void add(nb::handle tensor) {
    if (unavailable_) return;
    try {
      const nb::object keys = if_imported("torch", "_C").attr("_dispatch_keys")(tensor);
      const auto expected = nb::cast<std::uint64_t>(keys.attr("raw_repr")());
      if (passed_.empty()) locate(tensor, expected);
      unavailable_ = unavailable_ || key_set(tensor.ptr()) != expected;
      passed_.push_back(expected);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      unavailable_ = true;
    }
    if (unavailable_) passed_.clear();
  }

 private:
  static constexpr std::size_t kLastKeyOffset = 30 * sizeof(void*);

  std::uint64_t key_set(PyObject* tensor) const {
    return field_at<std::uint64_t>(field_at<const void*>(tensor, impl_offset_), key_offset_);
  }

  void locate(nb::handle tensor, std::uint64_t expected) {
    const void* impl = to_address(tensor.attr("_cdata"), "a tensor's _cdata");
    // The pointer follows the object's header; in some releases, after a flag.
    impl_offset_ = sizeof(PyObject);
    if (field_at<const void*>(tensor.ptr(), impl_offset_) != impl) impl_offset_ += sizeof(void*);
    unavailable_ = field_at<const void*>(tensor.ptr(), impl_offset_) != impl;
    key_offset_ = 0;
    while (!unavailable_ && key_offset_ < kLastKeyOffset && key_set(tensor.ptr()) != expected) {
      key_offset_ += sizeof(void*);
    }
  }

  std::vector<std::uint64_t> passed_;
  std::size_t impl_offset_ = 0;
  std::size_t key_offset_ = 0;
  bool unavailable_ = false;
};

/// Whether a subclass takes over torch's operators. Its tensors may or may not hold data.
bool intercepts_dispatch(PyTypeObject* type) {
  const nb::object own_hook =
      nb::getattr(reinterpret_cast<PyObject*>(type), "__torch_dispatch__", nb::none());
  return !own_hook.is(
      nb::getattr(if_imported("torch", "Tensor"), "__torch_dispatch__", nb::none()));
}

/// For releases of torch that have no exchange table.
void read_through_getters(nb::handle tensor, Call& call, ArrayView& view) {
  const bool on_gpu = is_true(tensor.attr("is_cuda"));
  if (!on_gpu && !is_true(tensor.attr("is_cpu"))) {
    throw ArgumentValueError("It is on neither a CUDA GPU nor the host. Move it to one of them.");
  }
  const Device device =
      on_gpu ? Device::gpu(nb::cast<int>(tensor.attr("get_device")())) : Device::host();
  const ItemType item = to_item_type(tensor.attr("dtype"));
  view = ArrayView(to_address(tensor.attr("data_ptr")(), "data_ptr()"), item.dtype,
                   to_sizes(tensor.attr("shape"), "shape"), device,
                   to_sizes(tensor.attr("stride")(), "strides"));
  static const char library = 0;
  call.set_current_stream(view, &library, [&] {
    const nb::object stream = if_imported("torch", "cuda").attr("current_stream")(device.index());
    return static_cast<Stream>(to_address(stream.attr("cuda_stream"), "a stream"));
  });
}

class TorchReader final : public Reader {
 public:
  explicit TorchReader(PyTypeObject* type)
      : Reader(type), table_(exchange_table_of(type)), intercepts_(intercepts_dispatch(type)) {}

  bool has_current_stream() const override { return true; }

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    if (!plain_.includes(object)) [[unlikely]] {
      require_plain(object, label());
      require_storage(object, label());
      if (!intercepts_) plain_.add(object);
    }
    if (table_) [[likely]] {
      read_through(*table_, object, call, view);
    } else {
      read_through_getters(object, call, view);
    }
    return {view, label()};
  }

 private:
  const dlpack::ExchangeTable* table_;
  bool intercepts_;
  PlainKinds plain_;
};

}  // namespace

ReaderPtr torch_reader(PyObject* object) {
  if (!is_subclass(Py_TYPE(object), "torch", "Tensor")) return nullptr;
  return std::make_unique<TorchReader>(Py_TYPE(object));
}

}  // namespace kernlet::python
