#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "jit/arguments/conversion.h"
#include "kernlet/compile/signature.h"
#include "kernlet/launch/argument.h"

namespace kernlet::detail {

/// The checks for one signature on one device. The driver's call evicts much of the CPU's L1 cache,
/// so each plain pointer's check is kept to eight bytes.
class BindingPlan {
 public:
  /// Given `examples`, it is only for calls whose arguments have the same type codes.
  BindingPlan(const Signature& signature, Device device, const Arguments* examples);

 private:
  friend class Binding;

  /// An argument whose traits, under the mask, are `wanted` needs no other check.
  struct MaskCheck {
    std::uint32_t mask;
    std::uint32_t wanted;
  };

  std::vector<MaskCheck> mask_checks_;
  Device device_;
  const Signature& signature_;
  std::vector<std::uint8_t> type_codes_;
};

/// A call's parameters, as the driver takes them. Ordinary signatures fit on the stack. It may
/// point into the arguments.
class Binding {
 public:
  explicit Binding(Arguments arguments) : arguments_(arguments) {
    if (arguments.size() > kOnStack) move_to_heap();
  }
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() = default;

  /// Checks and converts every argument in one pass. False if the call does not suit the plan.
  bool bind(const BindingPlan& plan);

  // After bind():
  Arguments arguments() const { return arguments_; }
  /// A pointer to each parameter's bytes.
  void** parameters() const { return parameters_; }
  /// Whether some array is on the plan's device. Otherwise the call could run anywhere.
  bool is_placed() const { return placed_; }
  /// Whether some parameter still needs the address of a table of pointers.
  bool has_tables() const { return has_tables_; }
  bool streams_differ() const { return streams_differ_; }
  /// The arrays' stream, unless they differ.
  Stream stream() const { return stream_; }

 private:
  static constexpr std::size_t kOnStack = 48;

  [[gnu::cold]] void move_to_heap();
  bool bind_generally(const BindingPlan& plan, std::size_t index, Slot* slot);
  [[gnu::noinline]] bool note_table(const Argument& list, Device device);
  void note_stream(const ArrayView& array);

  Arguments arguments_;
  void** parameters_ = stack_parameters_;
  Slot* slots_ = stack_slots_;
  std::unique_ptr<void*[]> heap_parameters_;
  std::unique_ptr<Slot[]> heap_slots_;
  Stream stream_ = nullptr;
  bool has_stream_ = false;
  bool streams_differ_ = false;
  bool placed_ = false;
  bool has_tables_ = false;
  void* stack_parameters_[kOnStack];
  Slot stack_slots_[kOnStack];
};

}  // namespace kernlet::detail
