#pragma once

#include "bindings/objects.h"
#include "kernlet/base/array_view.h"

namespace kernlet::python {

/// An array taken through __dlpack__. The producer gets it back when this goes.
class Borrowed {
 public:
  /// The producer orders its pending work before `stream`. `device` is from dlpack_device_of().
  Borrowed(PyObject* producer, Device device, Stream stream);
  ~Borrowed();
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  void describe(ArrayView& view) const;

 private:
  dlpack::ManagedTensor* old_ = nullptr;
  dlpack::VersionedTensor* versioned_ = nullptr;
};

Device dlpack_device_of(PyObject* producer);

/// Puts managed memory on the GPU that the driver has for it, as the other protocols do.
[[gnu::cold]] void locate_managed(dlpack::Tensor& tensor);

inline void assign_tensor(ArrayView& view, dlpack::Tensor tensor) {
  if (tensor.device.device_type == dlpack::kCudaManaged) locate_managed(tensor);
  view.assign(tensor);
}

}  // namespace kernlet::python
