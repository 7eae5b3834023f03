#pragma once

#include <cstddef>
#include <cstring>

namespace kernlet::python {

/// A field of a foreign object, at an offset that has been checked against the object's getters.
template <class T>
T field_at(const void* object, std::size_t offset) {
  T value;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T is often a pointer
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(object) + offset, sizeof(T));
  return value;
}

}  // namespace kernlet::python
