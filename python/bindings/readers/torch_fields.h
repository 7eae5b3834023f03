#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "bindings/objects.h"
#include "bindings/readers/fields.h"
#include "kernlet/base/array_view.h"

namespace kernlet::python {

/// What torch's exchange table does not check, read from the tensor's own memory.
///
/// Whether a tensor is lazily negated, sparse and so on are bits of its dispatch key set, one word
/// of its TensorImpl; and its storage can be freed under it. Asking torch about just one of these
/// costs more than all the rest of reading a tensor. So this finds the fields by comparing memory
/// with torch's getters. Where they are not found, it vouches for no tensor.
class TorchFields {
 public:
  /// Whether a tensor with this key set has passed the full checks.
  bool is_plain(PyObject* tensor) const {
    return !passed_.empty() && std::ranges::find(passed_, key_set(tensor)) != passed_.end();
  }

  /// For a plain tensor: whether its storage reaches `end`.
  bool stores(PyObject* tensor, std::uintptr_t end) const {
    const void* storage = field_at<const void*>(impl(tensor), storage_offset_);
    const auto start = field_at<std::uintptr_t>(storage, data_offset_);
    return start != 0 && end <= start + field_at<std::uintptr_t>(storage, size_offset_);
  }

  /// The tensor has passed the full checks.
  void learn(nb::handle tensor);

 private:
  const void* impl(PyObject* tensor) const { return field_at<const void*>(tensor, impl_offset_); }
  std::uint64_t key_set(PyObject* tensor) const {
    return field_at<std::uint64_t>(impl(tensor), key_offset_);
  }

  std::vector<std::uint64_t> passed_;
  std::size_t impl_offset_ = 0;
  std::size_t key_offset_ = 0;
  std::size_t storage_offset_ = 0;
  std::size_t data_offset_ = 0;
  std::size_t size_offset_ = 0;
  bool unavailable_ = false;
};

}  // namespace kernlet::python
