#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernlet/compile/signature.h"
#include "kernlet/launch/argument.h"

// Why an argument does not fit its parameter, and the words for it.
namespace kernlet::detail {

enum class Mismatch : std::uint8_t {
  None,
  Kind,
  DType,
  Rank,
  Layout,
  Alignment,
  ReadOnly,
  Range,
};

/// A second base of the errors from refuse_argument(), for a caller that knows a better remedy.
struct MismatchReason {
  Mismatch mismatch;
  /// Whether a 0-d array stood where the kernel takes a value.
  bool is_array_for_value;
  /// The message without its remedy.
  std::string fault;
};

/// "axpy, argument 2 of 4".
std::string position(std::string_view kernel, std::size_t index, std::size_t count);

[[noreturn, gnu::cold]] void refuse_count(std::string_view kernel, const Signature& signature,
                                          std::size_t count);

/// For an object that is no argument at all, when its parameter is not known yet.
[[noreturn, gnu::cold]] void refuse_object(const std::string& where, const Argument& argument);

/// `where` comes from position().
[[noreturn, gnu::cold]] void refuse_argument(const std::string& where, const Parameter& parameter,
                                             const Argument& argument, Mismatch mismatch);

}  // namespace kernlet::detail
