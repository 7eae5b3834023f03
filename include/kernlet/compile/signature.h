#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernlet/base/dtype.h"

namespace kernlet {

/// The type of a value parameter, or of what a pointer points to.
struct Element {
  enum class Kind : std::uint8_t {
    Number,  ///< One `dtype`. An enum counts as its underlying type.
    Vector,  ///< `lanes` of `dtype`, such as float4 or __half2.
    Struct,  ///< Known only by its size.
    Void,
    Opaque,  ///< A pointer or an incomplete type, which no dtype describes.
  };

  Kind kind = Kind::Opaque;
  DType dtype = DType::Other;
  std::uint8_t lanes = 1;
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  std::string name;
};

struct Parameter {
  enum class Kind : std::uint8_t {
    Value,
    Pointer,
    View,   ///< kernlet::View<element, rank>.
    Sized,  ///< Of a binary that gives only the size.
  };

  Kind kind = Kind::Value;
  bool is_const = false;  ///< Whether the kernel only reads through it.
  int rank = 0;
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  Element element;
  std::string type;  ///< Such as "const float*".
  /// Of a pointer to pointers, which takes a list of arrays: what each of those must fit.
  std::shared_ptr<const Parameter> table_entry{};
};

/// A kernel's parameters, as the compiler saw them.
struct Signature {
  std::vector<Parameter> parameters;

  /// From the text that device/kernlet/detail/probe.cuh makes the compiler write.
  static Signature parse(std::string_view description);

  std::vector<std::string> types() const;
  /// "(float, const float*)".
  std::string to_string() const;
};

}  // namespace kernlet
