#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "launch/call_tracer.h"
#include "sequence/placeholder.h"

namespace kernlet::detail {

/// The view that `traced` was of another array, `byte_offset` from its start, taken of `array`.
ArrayView rebased(const ArrayView& traced, const ArrayView& array, std::int64_t byte_offset);

/// How to get one argument of a step from the inputs of a call.
class Operand {
 public:
  explicit Operand(const PlaceholderState& placeholder)
      : placeholder_(placeholder.shared_from_this()) {}
  /// A copy of anything that holds no array or placeholder.
  explicit Operand(const Argument& constant);
  explicit Operand(std::vector<Operand> items) : items_(std::move(items)), is_tuple_(true) {}

  /// Valid until the next call of this.
  Argument resolve(Arguments inputs);
  /// For a TensorMap, which is a constant: the input that is its array.
  void set_array_input(std::size_t input) { array_input_ = input; }
  /// The inputs that a kernel which writes through this may change.
  void list_arrays(std::vector<std::uint32_t>& inputs) const;
  void list_inputs(std::vector<std::size_t>& inputs) const;

 private:
  std::shared_ptr<const PlaceholderState> placeholder_;
  Argument constant_{nullptr};
  std::vector<std::byte> bytes_;
  std::vector<Operand> items_;
  bool is_tuple_ = false;
  std::optional<std::size_t> array_input_;
  // What the last result refers to.
  std::unique_ptr<ArrayView> view_;
  std::vector<Argument> resolved_items_;
};

/// One launch or GEMM of a sequence. It runs through the same checks as a plain one.
class Step {
 public:
  Step(TracedCall call, const LaunchConfig& config, std::vector<Operand> operands);

  WrittenArguments run(Arguments inputs, Device device, std::optional<Stream> stream,
                       LaunchRecorder* recorder);

  const std::vector<Operand>& operands() const { return operands_; }

  /// Those that it depends on.
  const std::vector<std::size_t>& inputs() const { return inputs_; }

 private:
  TracedCall call_;
  LaunchConfig config_;
  std::vector<Operand> operands_;
  std::vector<Argument> arguments_;
  std::vector<std::size_t> inputs_;
};

}  // namespace kernlet::detail
