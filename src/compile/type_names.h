#pragma once

#include <string>
#include <string_view>

#include "kernlet/compile/signature.h"

namespace kernlet::detail {

/// One spelling for what compilers print in several ways: "const float *" is "const float*", and
/// "long long unsigned int" is "unsigned long long".
std::string canonical_type(std::string_view printed);

/// Fills in kind, dtype and lanes if the struct is one of CUDA's or CUTLASS's number or vector
/// types.
void recognise_struct(Element& element);

}  // namespace kernlet::detail
