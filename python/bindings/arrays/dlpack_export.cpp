#include "bindings/arrays/dlpack_export.h"

#include <type_traits>

#include "bindings/kernel/launch_options.h"

namespace kernlet::python {
namespace {

template <class Managed>
constexpr const char* kCapsuleName =
    std::is_same_v<Managed, dlpack::VersionedTensor> ? "dltensor_versioned" : "dltensor";

template <class Managed>
struct Export {
  DeviceArray array;
  std::int64_t strides[ArrayView::kMaxRank] = {};
  Managed managed{};
};

template <class Managed>
nb::object make_capsule(const DeviceArray& array, dlpack::DataType dtype, std::uint64_t flags) {
  auto exported = std::make_unique<Export<Managed>>(array);
  const ArrayView& view = exported->array.view();
  for (int axis = 0; axis < view.rank(); ++axis) {
    exported->strides[axis] = view.byte_strides()[axis] / view.item_size();
  }
  Managed& managed = exported->managed;
  managed.tensor = {view.data(),
                    {dlpack::kCuda, view.device().index()},
                    view.rank(),
                    dtype,
                    view.shape().data(),
                    exported->strides,
                    0};
  managed.context = exported.get();
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  if constexpr (std::is_same_v<Managed, dlpack::VersionedTensor>) {
    managed.version = {1, 1};
    managed.flags = flags;
  }
  nb::object capsule = own(PyCapsule_New(&managed, kCapsuleName<Managed>, [](PyObject* self) {
    // A consumer renames the capsule when it takes over the deleter.
    if (!PyCapsule_IsValid(self, kCapsuleName<Managed>)) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, kCapsuleName<Managed>));
    unused->deleter(unused);
  }));
  static_cast<void>(
      exported.release());  // NOLINT(bugprone-unused-return-value): the capsule has it
  return capsule;
}

}  // namespace

nb::tuple dlpack_device(const DeviceArray& array) {
  return nb::make_tuple(dlpack::kCuda, array.view().device().index());
}

nb::object export_dlpack(const DeviceArray& array, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy) {
  // The protocol asks for BufferError.
  const std::optional<dlpack::DataType> dtype = dlpack::from_dtype(array.view().dtype());
  if (!dtype)
    throw nb::buffer_error("DLPack has no structured dtypes. Use the CUDA array interface.");
  if (!dl_device.is_none() && nb::tuple(dl_device).not_equal(dlpack_device(array))) {
    throw nb::buffer_error("A DeviceArray is exported only on its own GPU. to_numpy() copies it.");
  }
  const bool copied = copy.ptr() == Py_True;
  const DeviceArray shared = copied ? DeviceArray(array.view()) : array;
  if (!stream.is_none() && to_integer(stream) != -1) shared.hand_to(to_stream(stream));
  if (max_version.is_none() || to_integer(max_version[0]) < 1) {
    return make_capsule<dlpack::ManagedTensor>(shared, *dtype, 0);
  }
  return make_capsule<dlpack::VersionedTensor>(shared, *dtype, copied ? dlpack::kIsCopied : 0);
}

}  // namespace kernlet::python
