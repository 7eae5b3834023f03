#include "bindings/arrays/readers/torch_fields.h"

#include "launch/argument_keys.h"

namespace kernlet::python {

const TorchFields::Kind* TorchFields::search(PyObject* tensor) {
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    if (matches(kinds_[i], tensor)) return &kinds_[last_ = i];
  }
  return nullptr;
}

// The first tensor locates each field, and later ones must agree.
bool TorchFields::locate_fields(nb::handle tensor) {
  const nb::object storage = tensor.attr("untyped_storage")();
  const nb::object size = storage.attr("nbytes")();
  const nb::object data = storage.attr("data_ptr")();
  const nb::object keys =
      if_imported("torch", "_C").attr("_dispatch_keys")(tensor).attr("raw_repr")();
  const nb::object tensor_impl = tensor.attr("_cdata");
  const nb::object storage_impl = storage.attr("_cdata");
  // No Python runs from here on, so no other thread sees half of the offsets.
  const bool first = kinds_.empty();
  if (first && to_integer(size) < 2) return false;  // Flags and null pointers would match it.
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
  locate(impl_offset_, tensor.ptr(), sizeof(PyObject), sizeof(PyObject) + 8, tensor_impl);
  locate(keys_offset_, to_address(tensor_impl, "_cdata"), kRankBeforeKeys, 240, keys);
  locate(storage_offset_, to_address(tensor_impl, "_cdata"), 16, 32, storage_impl);
  locate(data_offset_, to_address(storage_impl, "_cdata"), 16, 24, data);
  locate(size_offset_, to_address(storage_impl, "_cdata"), 48, 64, size);
  return !unavailable_;
}

void TorchFields::learn(nb::handle tensor, const ArrayView& view) {
  // A program has a few dozen. Many more would mean that one of a kind's words is something else.
  constexpr std::size_t kMostKinds = 512;
  if (unavailable_ || kinds_.size() >= kMostKinds || view.count() == 0) return;
  try {
    if (locate_fields(tensor) && !kind_of(tensor.ptr())) {
      PyObject* object = tensor.ptr();
      const Kind kind{dispatch_keys(object), type_word(object), storage_deleter(object),
                      view.dtype(),          view.item_size(),  view.device()};
      ArrayView direct;
      if (view.rank() > static_cast<int>(kInlineAxes)) return;
      has_layout_ = read(object, kind, direct) && direct.data() == view.data() &&
                    detail::same_layout(direct, view);
      kinds_.push_back(kind);
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    unavailable_ = true;
  } catch (const Error&) {
    unavailable_ = true;  // The fields held no layout.
  }
  if (!unavailable_) return;
  kinds_.clear();
  version_route_ = VersionRoute::Torch;
}

void TorchFields::increment_through_torch(nb::handle tensor) {
  const bool can_compare = version_route_ == VersionRoute::Undecided && has_layout_ &&
                           kind_of(tensor.ptr()) && version_of(tensor.ptr());
  const std::uint32_t before = can_compare ? version_of(tensor.ptr())->load() : 0;
  if_imported("torch.autograd.graph", "increment_version")(tensor);
  if (!can_compare || !version_of(tensor.ptr())) return;
  const std::uint32_t after = *version_of(tensor.ptr());
  const bool agrees = after == before + 1 && to_integer(tensor.attr("_version")) == after;
  version_route_ = agrees ? VersionRoute::Field : VersionRoute::Torch;
}

}  // namespace kernlet::python
