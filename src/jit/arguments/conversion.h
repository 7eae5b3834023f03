#pragma once

#include <cstddef>
#include <string_view>

#include "jit/arguments/mismatch.h"
#include "kernlet/compile/signature.h"
#include "kernlet/launch/argument.h"

// What each kind of parameter takes, and the bytes that it gets.
namespace kernlet::detail {

/// Room for any parameter that is converted; the others are used where they lie.
struct Slot {
  alignas(8) std::byte bytes[8 + 16 * ArrayView::kMaxRank];
};

/// Checks one argument. Fills the Slot that `bound` points to, or points it at bytes that are right
/// already.
Mismatch convert(const Parameter& parameter, const Argument& argument, void*& bound);

/// The driver's parameter list is not const, though it only reads through it.
inline void* in_place(const void* bytes) { return const_cast<void*>(bytes); }

/// The parameters of a call that has passed its checks. They may point into the arguments.
class ConvertedArguments {
 public:
  ConvertedArguments(const Signature& signature, Arguments arguments)
      : slots_(new Slot[arguments.size()]), parameters_(new void*[arguments.size()]) {
    for (std::size_t i = 0; i < arguments.size(); ++i)
      convert(signature.parameters[i], arguments[i], parameters_[i] = &slots_[i]);
  }

  void** parameters() const { return parameters_.get(); }

 private:
  std::unique_ptr<Slot[]> slots_;
  std::unique_ptr<void*[]> parameters_;
};

/// Whether it is a list of arrays, for a pointer to pointers.
inline bool is_table(const Parameter& parameter, const Argument& argument) {
  return argument.kind() == Argument::Kind::Tuple && parameter.table_entry;
}

bool holds_items(const Element& element, const ArrayView& array);

/// Whether the count, kinds and dtypes are right, whatever the values and layouts.
bool takes_types(const Signature& signature, Arguments arguments);

/// Throws the argument error, which names `kernel`, for the first thing that does not fit.
void require_fit(std::string_view kernel, const Signature& signature, Arguments arguments);

}  // namespace kernlet::detail
