#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jit/kernel_name.h"
#include "kernlet/compile/signature.h"
#include "kernlet/launch/argument.h"

// A template's type arguments, from a call. The compiler is asked what signatures the template has
// for certain arguments; nothing here reads C++.
namespace kernlet::detail {

/// Template arguments, and the signature that the kernel has with them.
struct Instance {
  TemplateArguments arguments;
  Signature signature;
};

/// `given`, with `values` for the arguments marked to be deduced, then after the end.
TemplateArguments fill(TemplateArguments given, const std::vector<std::string>& values);

/// `count` marker types. In a signature, they show where each template parameter stands.
std::vector<std::string> holes(std::size_t count);
bool is_hole(const Element& element);
/// Whether each of the instance's holes is the type, or the item type, of some parameter.
bool shows_every_hole(const Instance& pattern);

/// A template parameter that only Python floats decide, and that would lose some of their bits.
struct NarrowedSlot {
  std::size_t slot;
  /// The type that would keep them.
  std::string wide_type;
  /// For each of the kernel's parameters.
  std::vector<bool> stands_in{};
};

struct Deduced {
  std::optional<TemplateArguments> arguments;
  /// Why not, as the end of an error message.
  std::string problem{};
  std::vector<NarrowedSlot> narrowed{};
};

/// Reads each hole's type off the arguments that stand there: arrays first, then typed scalars,
/// then bare numbers. The signature has as many parameters as there are arguments.
Deduced deduce(const Instance& pattern, Arguments arguments);

/// Whether a hole is inside some parameter's type, as in complex<T>*, where deduce() cannot see it.
bool hides_a_hole(const Instance& pattern);

/// A parameter list cannot skip a template parameter that has only its default, so holes never
/// reach those after it. These are the lists of parameters, such as "(const float*, double)", that
/// the kernel would have if it followed the arrays and typed scalars there too; the closest first.
/// None if the pattern follows them all already.
std::vector<std::string> closer_parameters(const Instance& pattern, const Deduced& deduced,
                                           Arguments arguments);

/// For templates that refuse the markers: lists of types to try, made from the arguments' own.
/// With `decoys`, other types are added, so that a parameter that nothing decides shows as a tie.
std::vector<TemplateArguments> candidates(const TemplateArguments& given, Arguments arguments,
                                          bool decoys);

/// The instance that takes the arguments' types, and changes the fewest of the scalars'.
Deduced best_fit(const std::vector<Instance>& instances, Arguments arguments);

}  // namespace kernlet::detail
