#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernlet/launch/launch_config.h"
#include "launch/sequence/placeholder.h"

namespace kernlet::detail {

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
  void list_inputs(std::vector<std::size_t>& inputs) const;

 private:
  std::shared_ptr<const PlaceholderState> placeholder_;
  Argument constant_{nullptr};
  std::vector<std::byte> bytes_;
  std::vector<Operand> items_;
  bool is_tuple_ = false;
  // What the last result refers to.
  std::unique_ptr<ArrayView> view_;
  std::vector<Argument> resolved_items_;
};

/// One launch or product of a sequence. It runs through the same checks as a plain one.
class Step {
 public:
  using Action = std::function<void(const LaunchConfig&, Arguments)>;

  Step(Action action, const LaunchConfig& config, std::vector<Operand> operands);

  void run(Arguments inputs, Device device, std::optional<Stream> stream);
  /// Those that it depends on.
  const std::vector<std::size_t>& inputs() const { return inputs_; }

 private:
  Action action_;
  LaunchConfig config_;
  std::vector<Operand> operands_;
  std::vector<Argument> arguments_;
  std::vector<std::size_t> inputs_;
};

}  // namespace kernlet::detail
