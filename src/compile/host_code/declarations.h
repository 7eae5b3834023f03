#pragma once

#include <optional>
#include <vector>

#include "compile/tokens.h"

// As much of C++'s grammar as tells host code from device code. It looks no name up.
namespace kernlet::detail {

/// A declaration in a namespace or a class.
struct Declaration {
  Tokens tokens;
  /// Of a function, what stands before its parameters. Otherwise, before an initializer or a body.
  Tokens head;
  /// Of a function's definition, with a constructor's initializers. Otherwise it is empty.
  Tokens body;
  bool is_function = false;
  /// What it may declare. An operator is called "operator".
  std::vector<std::string_view> names;
  std::vector<Declaration> members;

  bool head_has(std::initializer_list<std::string_view> words) const;
  /// Whether it is marked __global__, __device__, __constant__ or the like.
  bool is_for_device() const;
};

/// Namespaces and linkage blocks are looked through. Nothing if the brackets do not match.
std::optional<std::vector<Declaration>> split_declarations(Tokens tokens);

}  // namespace kernlet::detail
