#pragma once

#include <span>

#include "bindings/objects.h"
#include "sequence/tracer.h"

namespace kernlet::python {

/// The owner of an array that is closed over is its Python object, which each call reads again.
class PyTracer final : public detail::Tracer {
 public:
  using Tracer::Tracer;

  /// The extension makes no other kind.
  static PyTracer* current() { return static_cast<PyTracer*>(detail::TracingScope::current()); }

  /// Before each launch.
  void introduce(PyObject* const* objects, Arguments arguments) {
    objects_ = objects;
    arguments_ = arguments;
  }

 private:
  std::shared_ptr<void> owner_of(const ArrayView& array) override;

  PyObject* const* objects_ = nullptr;
  Arguments arguments_;
};

}  // namespace kernlet::python
