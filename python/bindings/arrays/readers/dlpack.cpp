#include "bindings/arrays/readers/dlpack.h"

#include "bindings/arrays/readers/array_interface.h"
#include "kernlet/cuda/device.h"

namespace kernlet::python {
namespace {

using namespace nb::literals;

nb::object export_capsule(nb::handle producer, Device device, Stream stream) {
  // None would make JAX wait on the host, and 0 is forbidden.
  const nb::object handle = device.is_host() ? nb::none()
                                             : nb::object(nb::int_(std::max<std::uintptr_t>(
                                                   reinterpret_cast<std::uintptr_t>(stream), 1)));
  const nb::object method = producer.attr("__dlpack__");
  try {
    return method("stream"_a = handle, "max_version"_a = nb::make_tuple(1, 3));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return device.is_host() ? method() : method("stream"_a = handle);
}

/// Renaming the capsule makes the deleter ours to call.
template <class Managed>
Managed* take(nb::handle capsule, const char* name, const char* used_name) {
  if (!PyCapsule_IsValid(capsule.ptr(), name)) return nullptr;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), name));
  PyCapsule_SetName(capsule.ptr(), used_name);
  return managed;
}

}  // namespace

Device dlpack_device_of(PyObject* producer) {
  const nb::object pair = nb::getattr(producer, "__dlpack_device__")();
  const std::vector<std::int64_t> numbers = to_sizes(pair, "its __dlpack_device__");
  if (numbers.size() != 2)
    throw ArgumentValueError(
        cat("Its __dlpack_device__ gave ", python::describe(pair), ", which is no (type, id)."));
  const Device device = dlpack::to_device(
      {static_cast<std::int32_t>(numbers[0]), static_cast<std::int32_t>(numbers[1])});
  if (!device.is_any()) return device;
  // Only the address of managed memory tells its GPU, and the stream to export for depends on that.
  ArrayView view;
  Borrowed(producer, device, nullptr).describe(view);
  return view.device();
}

void locate_managed(dlpack::Tensor& tensor) {
  const Device home = device_of_gpu_memory(tensor.data);
  if (home.is_gpu() || gpu_count() > 0)
    tensor.device = {dlpack::kCuda, (home.is_gpu() ? home : current_gpu()).index()};
}

Borrowed::Borrowed(PyObject* producer, Device device, Stream stream) {
  const nb::object capsule = export_capsule(producer, device, stream);
  versioned_ =
      take<dlpack::VersionedTensor>(capsule, "dltensor_versioned", "used_dltensor_versioned");
  old_ = take<dlpack::ManagedTensor>(capsule, "dltensor", "used_dltensor");
  if (!versioned_ && !old_) {
    throw ArgumentValueError(cat("Its __dlpack__ gave ", python::describe(capsule),
                                 ", which is no unused DLPack capsule. Mend its producer."));
  }
}

Borrowed::~Borrowed() {
  // The deleter may run Python code.
  const nb::error_scope pending;
  if (versioned_ && versioned_->deleter) versioned_->deleter(versioned_);
  if (old_ && old_->deleter) old_->deleter(old_);
}

void Borrowed::describe(ArrayView& view) const {
  if (old_) {
    assign_tensor(view, old_->tensor);
    return;
  }
  if (versioned_->version.major != 1) {
    throw ArgumentValueError(cat("It speaks DLPack ", versioned_->version.major,
                                 ", and kernlet speaks 1. Upgrade kernlet."));
  }
  if ((versioned_->flags & dlpack::kSubBytePadded) != 0 && versioned_->tensor.dtype.bits < 8) {
    throw ArgumentValueError(
        "Its values are padded to whole bytes. Pack them, or pass the bytes as uint8.");
  }
  assign_tensor(view, versioned_->tensor);
  // What a kernel wrote to a copy would be lost.
  view.set_read_only((versioned_->flags & (dlpack::kReadOnly | dlpack::kIsCopied)) != 0);
}

}  // namespace kernlet::python
