#include "bindings/sequence/tracer.h"

#include <algorithm>

namespace kernlet::python {

std::shared_ptr<void> PyTracer::owner_of(const ArrayView& array) {
  const auto found = std::ranges::find(arguments_, &array, &Argument::array);
  if (found == arguments_.end())
    throw Error("A sequence lost track of an array. Please report this.");
  const CallbackScope gil;
  return share(objects_[found - arguments_.begin()]);
}

}  // namespace kernlet::python
