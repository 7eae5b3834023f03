#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernlet/compile/signature.h"

namespace kernlet::detail {

/// One spelling for what compilers print in several ways: "const float *" is "const float*", and
/// "long long unsigned int" is "unsigned long long".
std::string canonical_type(std::string_view printed);

/// Fills in kind, dtype and lanes if the struct is one of CUDA's or CUTLASS's number or vector
/// types.
void recognise_struct(Element& element);

/// An element known by its name alone. It is Opaque unless the name is one of C++'s or CUDA's.
Element element_named(std::string name);

/// The C++ type that a dtype is deduced as; empty if there is none.
std::string_view cpp_type(DType dtype);
/// The headers that declare the types of cpp_type() which `text` mentions.
std::vector<std::string_view> headers_for(std::string_view text);

/// The parts of "a<b, c>, d" between its outermost commas.
std::vector<std::string> split_list(std::string_view text);
/// Where the bracket opens that the last character closes; npos unless that is ')'.
std::size_t opening_parenthesis(std::string_view text);

}  // namespace kernlet::detail
