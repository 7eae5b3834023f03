#include "jit/modules/globals.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "jit/arguments/conversion.h"
#include "jit/arguments/mismatch.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

/// (4, 2), from "float(*)[4][2]".
std::vector<std::int64_t> extents_of(std::string_view pointer_type) {
  std::vector<std::int64_t> extents;
  if (!pointer_type.ends_with(']')) return extents;
  for (const std::string_view part :
       split(pointer_type.substr(pointer_type.rfind(")[") + 2), '[')) {
    extents.push_back(leading_int(part));
  }
  return extents;
}

void append_bytes(std::vector<std::byte>& bytes, const void* from, std::size_t size) {
  const auto* first = static_cast<const std::byte*>(from);
  bytes.insert(bytes.end(), first, first + size);
}

/// The variable's items, or all of it where its type is not known, as a kernel's parameter.
Parameter item_of(const VariableInfo& variable, std::size_t size) {
  if (!variable.pointer) {
    return {.kind = Parameter::Kind::Sized,
            .size = static_cast<std::uint32_t>(size),
            .element = {},
            .type = counted(size, "byte")};
  }
  const Element& element = variable.pointer->element;
  if (element.kind == Element::Kind::Opaque) {
    return {.kind = Parameter::Kind::Pointer,
            .size = sizeof(void*),
            .element = element,
            .type = element.name};
  }
  return {.size = element.size, .element = element, .type = element.name};
}

/// `extents` are the axes of an array variable that tuples have still to give.
void append_items(const std::string& where, const Parameter& item, const Argument& value,
                  Extents extents, std::vector<std::byte>& bytes) {
  if (!extents.empty()) {
    if (value.kind() != Argument::Kind::Tuple || std::ssize(value.items()) != extents[0]) {
      throw ArgumentValueError(cat(where, " has an axis of ", extents[0], ", got ",
                                   value.describe(), ". Pass a value for all of it."));
    }
    for (const Argument& part : value.items())
      append_items(where, item, part, extents.subspan(1), bytes);
    return;
  }
  Slot slot;
  void* bound = &slot;
  const Mismatch mismatch = convert(item, value, bound);
  if (mismatch != Mismatch::None) refuse_argument(where, item, value, mismatch);
  append_bytes(bytes, bound, item.size);
}

void append_array(const std::string& where, const VariableInfo& variable, const Argument& value,
                  std::vector<std::byte>& bytes) {
  const ArrayView& array = *value.array();
  if (variable.pointer && !holds_items(variable.pointer->element, array)) {
    const Element& element = variable.pointer->element;
    throw ArgumentTypeError(cat(where, ": expected items of ", element.name, ", got ",
                                value.describe(), ".\n",
                                element.kind == Element::Kind::Opaque
                                    ? "To store its address, pass kernlet.Pointer(x)."
                                    : cat("Convert it to ", name_of(element.dtype), '.')));
  }
  if (!array.device().is_host() || !array.contiguous()) {
    throw ArgumentValueError(cat(where, ": expected a C-contiguous host array, got ",
                                 value.describe(), " that is not. Make such a copy."));
  }
  const std::vector<std::int64_t> extents =
      extents_of(variable.pointer ? variable.pointer->type : "");
  if (array.rank() > 1 && extents.size() > 1 &&
      !std::ranges::equal(extents, array.shape() | std::views::take(extents.size()))) {
    throw ArgumentValueError(cat(where, " has the shape (", join(extents, ", "), "), got ",
                                 value.describe(), ". Reshape or flatten it."));
  }
  append_bytes(bytes, array.data(), array.count() * array.item_size());
}

}  // namespace

std::vector<std::byte> encode_global(const std::string& name, const VariableInfo& variable,
                                     std::size_t size, const Argument& value) {
  const std::string where = cat("The variable ", name);
  if (variable.pointer && variable.pointer->is_const) {
    throw ArgumentValueError(
        cat(where, " is const, so its value may be built into the code. Drop the const."));
  }
  std::vector<std::byte> bytes;
  if (value.kind() == Argument::Kind::Array) {
    append_array(where, variable, value, bytes);
  } else if (value.kind() == Argument::Kind::Bytes) {
    append_bytes(bytes, value.bytes().data(), value.bytes().size());
  } else {
    append_items(where, item_of(variable, size), value,
                 extents_of(variable.pointer ? variable.pointer->type : ""), bytes);
  }
  if (bytes.size() != size) {
    throw ArgumentValueError(cat(where, " has ", counted(size, "byte"), ", and ", value.describe(),
                                 " makes ", bytes.size(), ". Pass a value for all of it."));
  }
  return bytes;
}

GlobalValue decode_global(const VariableInfo& variable, std::vector<std::byte> bytes) {
  if (!variable.pointer) {
    const auto size = static_cast<std::int64_t>(bytes.size());
    return {std::move(bytes), DType::Uint8, 1, {size}};
  }
  const Element& element = variable.pointer->element;
  std::vector<std::int64_t> shape = extents_of(variable.pointer->type);
  if (element.kind == Element::Kind::Vector) shape.push_back(element.lanes);
  const DType dtype = element.kind == Element::Kind::Opaque ? DType::Uint64 : element.dtype;
  return {std::move(bytes), dtype, element.size / element.lanes, std::move(shape)};
}

}  // namespace kernlet::detail
