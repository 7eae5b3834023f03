#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernlet/launch/kernel.h"
#include "sequence/step.h"

namespace kernlet::python {

/// A launch whose arrays XLA supplies.
struct XlaLaunch {
  struct Array {
    std::size_t parameter;
    bool is_output;
    /// Among XLA's inputs, or its outputs.
    std::int64_t index;
    DType dtype;
  };

  Launcher launcher;
  std::vector<Array> arrays{};
  std::vector<detail::Operand> constants{};
  /// These refer to `constants`, and are null in the arrays' places.
  std::vector<Argument> arguments{};
};

/// Any thread may ask. Null if this process has registered no such launch.
const XlaLaunch* find_launch(std::uint64_t id);

/// The function that XLA calls, for the CPU or for a GPU.
void* xla_handler(bool gpu);

}  // namespace kernlet::python
