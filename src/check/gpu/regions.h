#pragma once

#include <vector>

#include "check/fault.h"
#include "kernlet/compile/signature.h"
#include "kernlet/detail/checking.cuh"

namespace kernlet::detail {

/// The memory of a launch's arguments, as its checks on the GPU read it.
class Regions {
 public:
  /// `state` is where the GPU has its KlState. Throws Uncheckable.
  Regions(const Signature& signature, Arguments arguments, WrittenArguments written,
          std::byte* state);

  kernlet_check::KlState& state() const { return *state_; }
  /// To launch with. A list has become a Pointer to its table.
  Arguments arguments() const { return arguments_; }
  /// What a report calls the region of this number.
  const Fault::Memory& memory(unsigned number) const { return memories_[number]; }

 private:
  void describe(std::size_t number, const ArrayUse& use);

  std::unique_ptr<kernlet_check::KlState> state_ = std::make_unique<kernlet_check::KlState>();
  std::vector<Argument> arguments_;
  std::vector<Fault::Memory> memories_;
};

}  // namespace kernlet::detail
