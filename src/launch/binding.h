#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "kernlet/compile/signature.h"
#include "kernlet/launch/argument.h"

namespace kernlet::detail {

/// Arguments, checked against a signature and converted to its parameters. Ordinary signatures fit
/// on the stack. It may point into the arguments.
class Binding {
 public:
  /// Throws one of the argument errors, which names `kernel`.
  Binding(std::string_view kernel, const Signature& signature, Arguments arguments);
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding() = default;

  /// A pointer to each parameter's bytes, as the driver takes them.
  void** parameters() const { return parameters_; }

 private:
  /// Room for any parameter that is converted; larger ones are used where they lie.
  struct Slot {
    alignas(8) std::byte bytes[136];
  };
  static constexpr std::size_t kOnStack = 48;

  void** parameters_;
  void* stack_parameters_[kOnStack];
  Slot stack_slots_[kOnStack];
  std::unique_ptr<void*[]> heap_parameters_;
  std::unique_ptr<Slot[]> heap_slots_;
};

}  // namespace kernlet::detail
