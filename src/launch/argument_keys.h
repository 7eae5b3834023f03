#pragma once

#include <string>

#include "kernlet/launch/argument.h"

// Arguments as bytes that can be compared.
namespace kernlet::detail {

template <class T>
void append_bytes(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_layout(std::string& key, const ArrayView& array);
bool same_layout(const ArrayView& first, const ArrayView& second);
/// All that a traced function can learn of a live argument.
void append_layout(std::string& key, const Argument& argument);
/// All the rest that a launch depends on.
void append_value(std::string& key, const Argument& argument);

}  // namespace kernlet::detail
