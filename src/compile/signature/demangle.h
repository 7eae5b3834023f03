#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernlet/compile/signature.h"

// What the symbols of a binary with no source can tell.
namespace kernlet::detail {

struct Demangled {
  /// With its template arguments; the symbol itself for an extern "C" kernel.
  std::string name;
  /// Nothing where the symbol does not say.
  std::optional<std::vector<std::string>> types;

  std::string to_string() const;
};

Demangled demangle(const std::string& symbol);

/// A parameter whose type is not known, or is a struct, is known by its size alone.
Signature signature_of(const Demangled& kernel, std::span<const std::size_t> sizes);

/// The symbol of a variable, such as "ns::table".
std::string mangle_variable(std::string_view name);

}  // namespace kernlet::detail
