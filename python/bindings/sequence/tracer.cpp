#include "bindings/sequence/tracer.h"

namespace kernlet::python {

std::shared_ptr<void> PyTracer::owner_of(const ArrayView& array) {
  const auto found = objects_.find(&array);
  if (found == objects_.end())
    throw Error("A sequence lost track of an array. Please report this.");
  const CallbackScope gil;
  return share(found->second);
}

}  // namespace kernlet::python
