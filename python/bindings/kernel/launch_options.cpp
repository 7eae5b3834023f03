#include "bindings/kernel/launch_options.h"

#include <algorithm>

#include "kernlet/cuda/device.h"

namespace kernlet::python {
namespace {

[[noreturn, gnu::cold]] void refuse_dim3(nb::handle object, std::string_view kernel,
                                         std::string_view what) {
  throw ArgumentTypeError(cat(kernel, ": expected an integer or up to three for the ", what,
                              ", got ", describe(object),
                              ". kernlet.cdiv(n, block) divides and rounds up."));
}

Device gpu_numbered(std::int64_t index) {
  if (index < 0 || index > 0xffff) {
    throw ArgumentValueError(cat("There is no GPU ", index, ". They are numbered from 0."));
  }
  return Device::gpu(static_cast<int>(index));
}

/// A plain torch.Stream, as torch.accelerator gives, has only torch's own number for the stream.
nb::object as_torch_cuda_stream(nb::handle stream) {
  using namespace nb::literals;
  const nb::object device = stream.attr("device");
  if (to_string(device.attr("type")) != "cuda") {
    throw ArgumentValueError(cat("Expected a CUDA stream, got a torch.Stream of the device ",
                                 to_string(device), ". Pass one of a GPU, or leave it out."));
  }
  return if_imported("torch", "cuda")
      .attr("Stream")("stream_id"_a = stream.attr("stream_id"),
                      "device_index"_a = stream.attr("device_index"),
                      "device_type"_a = stream.attr("device_type"));
}

}  // namespace

Dim3 to_dim3(nb::handle object, std::string_view kernel, std::string_view what) {
  PyObject* sizes = object.ptr();
  if (PyLong_CheckExact(sizes)) [[likely]] {
    int overflow = 0;
    const std::int64_t size = PyLong_AsLongLongAndOverflow(sizes, &overflow);
    if (overflow == 0) return size;
  }
  if (!PyTuple_Check(sizes) && !PyList_Check(sizes)) {
    if (const std::optional<std::int64_t> size = to_integer(object)) return *size;
    refuse_dim3(object, kernel, what);
  }
  std::int64_t along[3] = {1, 1, 1};
  if (Py_SIZE(sizes) < 1) refuse_dim3(object, kernel, what);
  for (Py_ssize_t i = 0; i < Py_SIZE(sizes); ++i) {
    const std::optional<std::int64_t> size = to_integer(PySequence_Fast_GET_ITEM(sizes, i));
    if (!size || i >= 3) refuse_dim3(object, kernel, what);
    along[i] = *size;
  }
  return {along[0], along[1], along[2]};
}

Stream to_stream(nb::handle object) {
  nb::object handle = nb::borrow(object);
  if (nb::hasattr(object, "__cuda_stream__")) {
    nb::object pair = object.attr("__cuda_stream__");
    if (PyCallable_Check(pair.ptr())) pair = pair();
    if (!PyTuple_Check(pair.ptr()) || nb::len(pair) != 2 || to_integer(pair[0]) != 0) {
      throw ArgumentTypeError(cat("Expected (0, handle) from the stream's __cuda_stream__, got ",
                                  describe(pair), ". Pass the handle itself."));
    }
    handle = pair[1];
  } else if (nb::hasattr(object, "cuda_stream")) {  // torch, before it had the protocol
    handle = object.attr("cuda_stream");
  } else if (is_subclass(Py_TYPE(object.ptr()), "torch", "Stream")) {
    handle = as_torch_cuda_stream(object).attr("cuda_stream");
  } else if (is_subclass(Py_TYPE(object.ptr()), "cupy.cuda.stream", "_BaseStream")) {
    handle = object.attr("ptr");
  } else if (is_subclass(Py_TYPE(object.ptr()), "ctypes", "c_void_p")) {
    handle = object.attr("value");
    if (handle.is_none()) return nullptr;
  } else if (type_label(Py_TYPE(object.ptr())) == "cuda.CUstream") {
    handle = nb::int_(object);
  } else if (!to_integer(object) || nb::hasattr(object, "__len__")) {
    throw ArgumentTypeError(cat("Expected a stream, got ", describe(object),
                                ". Pass a torch, CuPy or ",
                                "Numba stream, an object with __cuda_stream__, or a handle."));
  }
  void* address = to_address(handle, "a stream's handle");
  // The driver would follow it as a pointer, and crash.
  if (const auto value = reinterpret_cast<std::uintptr_t>(address); value > 2 && value < 4096) {
    throw ArgumentValueError(cat(value,
                                 " is not a stream's handle. Pass the stream itself; of the ",
                                 "small numbers only 0, 1 and 2 name streams, the default ones."));
  }
  return static_cast<Stream>(address);
}

Device to_device(nb::handle object) {
  if (object.is_none()) return Device::any();
  if (const std::optional<std::int64_t> index = to_integer(object)) return gpu_numbered(*index);
  if (is_subclass(Py_TYPE(object.ptr()), "cupy.cuda", "Device"))
    return to_device(object.attr("id"));
  if (PyUnicode_Check(object.ptr()) || is_subclass(Py_TYPE(object.ptr()), "torch", "device")) {
    const std::string name = to_string(object);
    if (name == "cpu") return Device::host();
    if (name == "cuda") return current_gpu();
    const int index = name.starts_with("cuda:") ? detail::leading_int(name.substr(5)) : 0;
    if (name == cat("cuda:", index)) return gpu_numbered(index);
    throw ArgumentValueError(
        cat("There is no device '", name, "'. Pass \"cuda\", \"cuda:1\" or \"cpu\"."));
  }
  throw ArgumentTypeError(cat("Expected a device, got ", describe(object),
                              ". Pass a GPU's number, a ",
                              "name such as \"cuda:1\", or a torch or CuPy device."));
}

}  // namespace kernlet::python
