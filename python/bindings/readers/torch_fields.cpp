#include "bindings/readers/torch_fields.h"

namespace kernlet::python {

void TorchFields::learn(nb::handle tensor) {
  if (unavailable_) return;
  // The first tensor locates each field; later ones must agree.
  const bool first = passed_.empty();
  const auto locate = [&](std::size_t& offset, const void* object, std::size_t from, std::size_t to,
                          nb::handle getter) {
    const auto expected = nb::cast<std::uint64_t>(getter);
    if (unavailable_) return;
    for (offset = first ? from : offset;
         first && offset < to && field_at<std::uint64_t>(object, offset) != expected;) {
      offset += 8;
    }
    unavailable_ = field_at<std::uint64_t>(object, offset) != expected;
  };
  try {
    const nb::object storage = tensor.attr("untyped_storage")();
    const nb::object size = storage.attr("nbytes")();
    if (first && to_integer(size) < 2) return;  // Flags and null pointers would match it.
    const nb::object keys =
        if_imported("torch", "_C").attr("_dispatch_keys")(tensor).attr("raw_repr")();
    const nb::object tensor_impl = tensor.attr("_cdata");
    const nb::object storage_impl = storage.attr("_cdata");
    locate(impl_offset_, tensor.ptr(), sizeof(PyObject), sizeof(PyObject) + 8, tensor_impl);
    locate(key_offset_, to_address(tensor_impl, "_cdata"), 16, 240, keys);
    locate(storage_offset_, to_address(tensor_impl, "_cdata"), 16, 32, storage_impl);
    locate(data_offset_, to_address(storage_impl, "_cdata"), 16, 24, storage.attr("data_ptr")());
    locate(size_offset_, to_address(storage_impl, "_cdata"), 48, 64, size);
    if (!unavailable_ && !is_plain(tensor.ptr())) passed_.push_back(key_set(tensor.ptr()));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    unavailable_ = true;
  }
  if (unavailable_) passed_.clear();
}

}  // namespace kernlet::python
