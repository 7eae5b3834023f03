#pragma once

#include <unordered_map>

#include "bindings/objects.h"
#include "sequence/tracer.h"

namespace kernlet::python {

/// The owner of an array that is closed over is its Python object, which each call reads again.
class PyTracer final : public detail::Tracer {
 public:
  using Tracer::Tracer;

  static PyTracer* current() { return dynamic_cast<PyTracer*>(detail::TracingScope::current()); }

  /// For each array of a launch, before it. A later call's view may take an earlier one's place.
  void introduce(const ArrayView& array, PyObject* object) { objects_[&array] = object; }

 private:
  std::shared_ptr<void> owner_of(const ArrayView& array) override;

  std::unordered_map<const ArrayView*, PyObject*> objects_;
};

}  // namespace kernlet::python
