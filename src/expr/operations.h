#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// What an epilogue can compute. To add a function, add a row to the table in operations.cpp, and
// its derivative to rules.cpp.
namespace kernlet::detail::expr {

/// A Bool may stand wherever a Float does, as 1 or 0.
enum class Type : std::uint8_t { Float, Bool };

enum class Kind : std::uint8_t {
  Leaf,
  /// The item's row or column.
  Index,
  Pointwise,
  /// Moves items between columns.
  Shuffle,
  Reduction,
  /// Makes a result a Quantized. No node takes it as an input.
  Quantization,
};

struct Operation {
  /// As stored in a pickled epilogue, so it never changes.
  std::string_view name;
  std::size_t arity;
  /// CUDA C++, in which $0, $1 and $2 are the inputs. For a reduction it is the reducer's type.
  std::string_view code;
  /// About how many plain instructions it takes.
  int instructions = 1;
  Type result = Type::Float;
  /// The same on `long long`, if it is exact on integers. #0 is the first input as a float.
  std::string_view integer_code{};
  Kind kind = Kind::Pointwise;
};

/// The two leaves of a graph, which are not in the table.
inline constexpr Operation kInput{"input", 0, "", 0, Type::Float, "", Kind::Leaf};
inline constexpr Operation kConstant{"constant", 0, "", 0, Type::Float, "", Kind::Leaf};

/// Throws ArgumentValueError if there is none.
const Operation& operation_named(std::string_view name);

}  // namespace kernlet::detail::expr
