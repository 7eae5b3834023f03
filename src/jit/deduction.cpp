#include "jit/deduction.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "jit/arguments/conversion.h"
#include "kernlet/base/arithmetic.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kHole = "kernlet_probe::KlHole<";
constexpr std::size_t kMostCandidates = 400;
constexpr std::size_t kMostSearched = 6;

enum class Strength : std::uint8_t { None, Bare, Typed, Array };

/// What one argument says about the type of its parameter.
struct TypeVote {
  Strength strength = Strength::None;
  DType dtype = DType::Other;
  std::size_t index = 0;
  std::string type{};
};

bool has_double_array(Arguments arguments) {
  return std::ranges::any_of(arguments, [](const Argument& argument) {
    const ArrayView* array =
        argument.kind() == Argument::Kind::Array ? argument.array() : argument.first_array();
    return array && (array->dtype() == DType::Float64 || array->dtype() == DType::Complex128);
  });
}

/// The dtype with all of a Python float's or complex number's bits; any other as it is.
DType widened(DType dtype) {
  if (dtype == DType::Complex64) return DType::Complex128;
  return dtype == DType::Float32 ? DType::Float64 : dtype;
}

DType dtype_of_literal(const Argument& literal, Arguments arguments) {
  const DType dtype = literal_dtype(literal.number());
  return widened(dtype) != dtype && has_double_array(arguments) ? widened(dtype) : dtype;
}

TypeVote vote_of(Arguments arguments, std::size_t index) {
  const Argument& argument = arguments[index];
  TypeVote vote{.index = index};
  if (argument.kind() == Argument::Kind::Array) {
    vote = {Strength::Array, argument.array()->dtype(), index};
  } else if (const ArrayView* first = argument.first_array()) {
    vote = {Strength::Array, first->dtype(), index};
  } else if (argument.kind() == Argument::Kind::HugeInteger) {
    vote = {Strength::Bare, DType::Int64, index};
  } else if (argument.kind() == Argument::Kind::Number) {
    vote = argument.is_literal()
               ? TypeVote{Strength::Bare, dtype_of_literal(argument, arguments), index}
               : TypeVote{Strength::Typed, argument.number().dtype(), index};
  }
  vote.type = cpp_type(vote.dtype);
  return vote.type.empty() ? TypeVote{} : vote;
}

/// The vote of an argument that stands where a hole does.
TypeVote vote_on(const Parameter& parameter, Arguments arguments, std::size_t index) {
  TypeVote vote = vote_of(arguments, index);
  const bool array = vote.strength == Strength::Array;
  if (parameter.kind != Parameter::Kind::Value) return array ? vote : TypeVote{};
  if (array && !arguments[index].array()) return {};
  if (array) vote.type = cat(arguments[index].array()->read_only() ? "const " : "", vote.type, '*');
  return vote;
}

bool stands_in(const std::string& hole, const Parameter& parameter) {
  return parameter.element.name == hole;
}

std::string cite(const TypeVote& vote, Arguments arguments) {
  return cat("argument ", vote.index + 1, " is ", arguments[vote.index].describe());
}

/// How well a signature fits, best first in comparisons; nothing if it refuses a type.
std::optional<std::array<int, 3>> misfit(const Instance& instance, Arguments arguments) {
  const Signature& signature = instance.signature;
  if (!takes_types(signature, arguments)) return std::nullopt;
  std::array<int, 3> faults{};  // Typed scalars changed, integers cut short, bare numbers changed.
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const TypeVote vote = vote_of(arguments, i);
    const DType taken = signature.parameters[i].element.dtype;
    if (vote.dtype == taken) continue;
    // A double that none of the template arguments gives is one that the source declares.
    if (vote.strength == Strength::Bare && taken == widened(vote.dtype) &&
        std::ranges::count(instance.arguments, cpp_type(taken)) == 0)
      continue;
    faults[0] += vote.strength == Strength::Typed;
    faults[1] +=
        vote.strength == Strength::Bare && vote.dtype == DType::Int64 && size_of(taken) < 8;
    faults[2] += vote.strength == Strength::Bare;
  }
  return faults;
}

std::vector<std::string> candidate_types(Arguments arguments, bool decoys) {
  std::vector<std::string> types;
  const auto add = [&](std::string_view type) {
    if (!type.empty() && std::ranges::find(types, type) == types.end()) types.emplace_back(type);
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const TypeVote vote = vote_of(arguments, i);
    add(vote.type);
    // For complex<T>*.
    if (is_complex(vote.dtype)) add(vote.dtype == DType::Complex64 ? "float" : "double");
  }
  if (decoys) {
    for (const char* type : {"float", "double", "int", "long long"}) add(type);
  }
  return types;
}

}  // namespace

TemplateArguments fill(TemplateArguments given, const std::vector<std::string>& values) {
  auto value = values.begin();
  for (std::string& argument : given) {
    if (argument.empty() && value != values.end()) argument = *value++;
  }
  given.insert(given.end(), value, values.end());
  return given;
}

std::vector<std::string> holes(std::size_t count) {
  std::vector<std::string> markers(count);
  for (std::size_t i = 0; i < count; ++i) markers[i] = cat(kHole, i, '>');
  return markers;
}

bool is_hole(const Element& element) { return element.name.starts_with(kHole); }

bool shows_every_hole(const Instance& pattern) {
  return std::ranges::all_of(pattern.arguments, [&](const std::string& argument) {
    const auto here = [&](const Parameter& parameter) { return stands_in(argument, parameter); };
    return !argument.starts_with(kHole) || std::ranges::any_of(pattern.signature.parameters, here);
  });
}

Deduced deduce(const Instance& pattern, Arguments arguments) {
  TemplateArguments deduced = pattern.arguments;
  std::vector<NarrowedSlot> narrowed;
  for (std::size_t slot = 0; slot < deduced.size(); ++slot) {
    if (!deduced[slot].starts_with(kHole)) continue;
    std::vector<TypeVote> votes = {{}};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Parameter& parameter = pattern.signature.parameters[i];
      if (stands_in(deduced[slot], parameter)) votes.push_back(vote_on(parameter, arguments, i));
    }
    // Of bare numbers the widest wins, and DType is in that order.
    const TypeVote& best = *std::ranges::max_element(votes, {}, [](const TypeVote& vote) {
      return std::pair(vote.strength, vote.strength == Strength::Bare ? vote.dtype : DType::Bool);
    });
    if (best.strength == Strength::None) {
      return {{},
              cat("template parameter ", slot + 1,
                  " cannot be deduced: no array or number with a C++ type stands in its place")};
    }
    for (const TypeVote& other : votes) {
      if (other.strength != best.strength || other.type == best.type ||
          best.strength == Strength::Bare)
        continue;
      const bool one_is_by_value = best.type.ends_with('*') != other.type.ends_with('*');
      return {{},
              cat("the arguments conflict over template parameter ", slot + 1, ": ",
                  cite(best, arguments), ", but ", cite(other, arguments),
                  one_is_by_value
                      ? cat(". Argument ", (best.type.ends_with('*') ? best : other).index + 1,
                            " is taken by value, so pass a number, such as x.item()")
                      : ". Convert one of them")};
    }
    deduced[slot] = best.type;
    if (best.strength != Strength::Bare || widened(best.dtype) == best.dtype) continue;
    NarrowedSlot& found = narrowed.emplace_back(slot, std::string(cpp_type(widened(best.dtype))));
    for (std::size_t i = 0; i < arguments.size(); ++i)
      found.stands_in.push_back(
          stands_in(pattern.arguments[slot], pattern.signature.parameters[i]));
  }
  return {deduced, {}, std::move(narrowed)};
}

bool hides_a_hole(const Instance& pattern) {
  return std::ranges::any_of(pattern.signature.parameters, [](const Parameter& parameter) {
    return contains(parameter.element.name, kHole) && !is_hole(parameter.element);
  });
}

std::vector<std::string> closer_parameters(const Instance& pattern, const Deduced& deduced,
                                           Arguments arguments) {
  constexpr std::size_t kMostScalars = 4;
  std::vector<std::string> types = pattern.signature.types();
  std::vector<TypeVote> scalars;
  bool arrays_differ = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = pattern.signature.parameters[i];
    const TypeVote vote = vote_on(parameter, arguments, i);
    std::string item = parameter.element.name;
    const auto hole = std::ranges::find(pattern.arguments, item);
    if (hole != pattern.arguments.end() && item.starts_with(kHole)) {
      // In a conflict, as the first argument that stands there.
      const auto first = std::ranges::find(pattern.signature.parameters, item,
                                           [](const Parameter& p) { return p.element.name; });
      item = deduced.arguments
                 ? (*deduced.arguments)[hole - pattern.arguments.begin()]
                 : vote_on(*first, arguments, first - pattern.signature.parameters.begin()).type;
    }
    const Element taken = element_named(item);
    if (taken.kind == Element::Kind::Number && taken.dtype != vote.dtype) {
      if (vote.strength == Strength::Typed && scalars.size() < kMostScalars)
        scalars.push_back(vote);
      if (vote.strength == Strength::Array && parameter.kind != Parameter::Kind::Value) {
        item = vote.type;
        arrays_differ = true;
      }
    }
    types[i] = replace_all(types[i], parameter.element.name, item);
  }
  std::vector<std::string> lists;
  for (std::size_t subset = std::size_t{1} << scalars.size(); subset-- > (arrays_differ ? 0 : 1);) {
    std::vector<std::string> list = types;
    for (std::size_t bit = 0; bit < scalars.size(); ++bit) {
      if ((subset >> bit & 1) != 0) list[scalars[bit].index] = scalars[bit].type;
    }
    lists.push_back(cat('(', join(list, ", "), ')'));
  }
  return lists;
}

std::vector<TemplateArguments> candidates(const TemplateArguments& given, Arguments arguments,
                                          bool decoys) {
  const std::vector<std::string> types = candidate_types(arguments, decoys);
  const auto marked = static_cast<std::size_t>(std::ranges::count(given, ""));
  std::vector<TemplateArguments> lists;
  std::vector<std::vector<std::string>> tuples = {{}};
  for (std::size_t length = 0; length <= kMostSearched && tuples.size() <= kMostCandidates;
       ++length) {
    std::vector<std::vector<std::string>> longer;
    for (const std::vector<std::string>& tuple : tuples) {
      if (length >= marked) lists.push_back(fill(given, tuple));
      for (const std::string& type : types) longer.emplace_back(tuple).push_back(type);
    }
    tuples = std::move(longer);
  }
  return lists;
}

Deduced best_fit(const std::vector<Instance>& instances, Arguments arguments) {
  // On a tie the shorter list wins, since it leaves the rest to their defaults.
  std::vector<std::pair<std::pair<std::array<int, 3>, std::size_t>, const Instance*>> fitting;
  for (const Instance& instance : instances) {
    if (const auto faults = misfit(instance, arguments)) {
      fitting.push_back({{*faults, instance.arguments.size()}, &instance});
    }
  }
  if (fitting.empty()) return {};
  std::ranges::sort(fitting);
  if (fitting.size() == 1 || fitting[0].first != fitting[1].first)
    return {fitting[0].second->arguments};
  return {
      {},
      cat("the template arguments cannot be deduced: <", join(fitting[0].second->arguments, ", "),
          "> and <", join(fitting[1].second->arguments, ", "), "> fit the call equally well")};
}

}  // namespace kernlet::detail
