#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// What an epilogue can compute. To add a function, add a row to the table in operations.cpp.
namespace kernlet::detail::expr {

/// A Bool may stand wherever a Float does, as 1 or 0.
enum class Type : std::uint8_t { Float, Bool };

struct Operation {
  /// As stored in a pickled epilogue, so it never changes.
  std::string_view name;
  std::size_t arity;
  /// CUDA C++, in which $0, $1 and $2 are the inputs.
  std::string_view code;
  /// About how many plain instructions it takes.
  int instructions = 1;
  Type result = Type::Float;
};

/// The two leaves of a graph, which are not in the table.
inline constexpr Operation kInput{"input", 0, "", 0};
inline constexpr Operation kConstant{"constant", 0, "", 0};

/// Throws ArgumentValueError if there is none.
const Operation& operation_named(std::string_view name);

}  // namespace kernlet::detail::expr
