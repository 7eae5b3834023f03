#include "check/other_memory.h"

#include <algorithm>

#include "check/enabled.h"

namespace kernlet::detail {

bool may_hold_address(const Argument& argument) {
  switch (argument.kind()) {
    case Argument::Kind::Array: {
      const DType dtype = argument.array()->dtype();
      return dtype == DType::Int64 || dtype == DType::Uint64 || dtype == DType::Uint8 ||
             dtype >= DType::Record;
    }
    case Argument::Kind::Number:
      return is_integral(argument.number().dtype()) && !argument.number().fits(DType::Int32);
    case Argument::Kind::Tuple:
      return std::ranges::any_of(argument.items(), may_hold_address);
    default:
      return argument.kind() != Argument::Kind::Null;
  }
}

void warn_of_other_memory(const std::string& kernel) {
  warn_unchecked(kernel,
                 "It uses memory that is in none of its arrays, as through a Pointer or an "
                 "address in a struct. Pass that memory as an array.");
}

}  // namespace kernlet::detail
