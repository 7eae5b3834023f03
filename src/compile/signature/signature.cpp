#include "kernlet/compile/signature.h"

#include <span>

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace {

using detail::cat;

std::uint32_t number(std::string_view field) {
  return static_cast<std::uint32_t>(detail::leading_int(field));
}

Parameter::Kind kind_of(std::string_view letter) {
  if (letter == "W") return Parameter::Kind::View;
  return letter == "P" ? Parameter::Kind::Pointer : Parameter::Kind::Value;
}

DType builtin_dtype(char letter, std::uint32_t size) {
  if (letter == 'b') return DType::Bool;
  if (letter == 'f') return size == 4 ? DType::Float32 : DType::Float64;
  return dtype_named(cat(letter == 'u' ? "uint" : "int", 8 * size)).value_or(DType::Other);
}

Element parse_element(char letter, std::uint32_t size, std::uint32_t alignment, std::string name) {
  Element element{.size = size, .alignment = alignment, .name = std::move(name)};
  if (letter == 'v') {
    element.kind = Element::Kind::Void;
  } else if (letter == 's' && size > 0) {
    element.kind = Element::Kind::Struct;
    element.dtype = DType::Record;
    detail::recognise_struct(element);
  } else if (letter != 'p' && size > 0) {
    element.kind = Element::Kind::Number;
    element.dtype = builtin_dtype(letter, size);
  }
  return element;
}

constexpr std::size_t kFieldCount = 10;

Parameter parse_parameter(std::span<const std::string_view> field) {
  Parameter parameter{
      .kind = kind_of(field[0]),
      .is_const = field[1] == "1",
      .rank = detail::leading_int(field[2]),
      .size = number(field[3]),
      .alignment = number(field[4]),
      .element = parse_element(field[6].empty() ? 'p' : field[6][0], number(field[7]),
                               number(field[8]), detail::canonical_type(field[9])),
      .type = detail::canonical_type(field[5]),
  };
  if (field.size() > 2 * kFieldCount)
    parameter.table_entry =
        std::make_shared<Parameter>(parse_parameter(field.subspan(kFieldCount)));
  return parameter;
}

}  // namespace

Signature Signature::parse(std::string_view description) {
  const auto malformed = [&] {
    return Error(cat("The compiler described a signature as '", description,
                     "', which kernlet cannot read. Please report this, with the source."));
  };
  if (!description.starts_with('(')) throw malformed();
  Signature signature;
  for (const std::string_view line : detail::split(description.substr(1), '\n')) {
    if (line.empty()) continue;
    const std::vector<std::string_view> field = detail::split(line, '\t');
    if (field.size() <= kFieldCount || field.size() % kFieldCount != 1) throw malformed();
    signature.parameters.push_back(parse_parameter(field));
  }
  return signature;
}

std::vector<std::string> Signature::types() const {
  std::vector<std::string> types;
  types.reserve(parameters.size());
  for (const Parameter& parameter : parameters) types.push_back(parameter.type);
  return types;
}

std::string Signature::to_string() const { return cat('(', detail::join(types(), ", "), ')'); }

}  // namespace kernlet
