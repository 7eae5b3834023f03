#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "kernlet/compile/signature.h"
#include "kernlet/launch/argument.h"
#include "launch/mismatch.h"

namespace kernlet::detail {

/// Room for any parameter that is converted; the others are used where they lie.
struct Slot {
  alignas(8) std::byte bytes[8 + 16 * ArrayView::kMaxRank];
};

/// Checks one argument. Fills the Slot that `bound` points to, or points it at bytes that are right
/// already.
Mismatch bind(const Parameter& parameter, const Argument& argument, void*& bound);

bool holds_items(const Element& element, const ArrayView& array);

/// Whether the count, kinds and dtypes are right, whatever the values and layouts.
bool takes_types(const Signature& signature, Arguments arguments);

/// A signature, with its plain pointers' demands packed into four bytes each. The driver's call
/// empties much of the CPU's nearest cache, so a launch costs what it touches.
class BindingPlan {
 public:
  explicit BindingPlan(const Signature& signature);

 private:
  friend class Binding;

  struct Quick {
    bool applies;
    bool is_const;
    DType dtype;
    std::uint8_t alignment_mask;

    bool passes(const Argument& argument) const;
  };

  const Signature& signature_;
  std::vector<Quick> quick_;
};

/// Arguments, checked against a signature and converted to its parameters. Ordinary signatures fit
/// on the stack. It may point into the arguments.
class Binding {
 public:
  /// Throws one of the argument errors, which names `kernel`.
  Binding(std::string_view kernel, const BindingPlan& plan, Arguments arguments);
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() = default;

  /// A pointer to each parameter's bytes, as the driver takes them.
  void** parameters() const { return parameters_; }

 private:
  static constexpr std::size_t kOnStack = 48;

  void** parameters_;
  void* stack_parameters_[kOnStack];
  Slot stack_slots_[kOnStack];
  std::unique_ptr<void*[]> heap_parameters_;
  std::unique_ptr<Slot[]> heap_slots_;
};

}  // namespace kernlet::detail
