#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "sequence/step.h"

namespace kernlet::detail {

/// An array that the function launched on and was not given.
struct ClosedOver {
  ArrayView view;
  std::shared_ptr<void> owner;
};

struct Recording {
  std::string name;
  std::vector<Step> steps{};
  std::deque<ClosedOver> closed_over{};
  /// The inputs that a step may write through, in order: first arguments, then those closed over.
  std::vector<std::uint32_t> written{};
  /// Every 8 bytes of the steps' constants, any of which may be an array's address.
  std::vector<std::uintptr_t> constant_words{};
  /// Where the launches were configured to run, if any was.
  Device device = Device::any();
  /// Whether the function read objects' attributes. Each of their states then has its own trace.
  bool follows_objects = false;
};

/// Turns this thread's launches into the steps of a recording while it lives, and makes none.
class Tracer : public CallTracer {
 public:
  Tracer(std::string name, Arguments arguments);

  /// The tracer of the sequence that this thread is inside, if any. `name` is that of a sequence
  /// that is being called, which must then have no stream of its own.
  static Tracer* outer(std::string_view name, bool has_stream);

  /// A static argument must be a number, and the function can read it.
  Placeholder argument(std::size_t index, bool is_static = false) const;
  /// For a sequence inside this one.
  Placeholder as_placeholder(const Argument& argument, bool is_static);

  void trace(std::string_view what, const LaunchConfig& config, Arguments arguments,
             TracedCall call) override;

  Recording finish();

 private:
  /// What keeps an array's memory alive.
  virtual std::shared_ptr<void> owner_of(const ArrayView& array);

  std::shared_ptr<PlaceholderState> new_placeholder(std::size_t input) const;
  Placeholder close_over(const Argument& argument);
  Operand constant(const Argument& argument);
  Device device_of_inputs();
  Operand operand_for(const std::string& where, const Argument& argument);

  std::uint64_t id_;
  std::vector<Argument> inputs_;
  Recording recording_;
  /// The input that each closed-over array is, by its owner, address and layout.
  std::unordered_map<std::string, std::size_t> closed_over_inputs_;
  /// Where the first `placed_inputs_` inputs are.
  Device inputs_device_ = Device::any();
  std::size_t placed_inputs_ = 0;
  /// Where the steps so far would have run.
  Device device_ = Device::any();
  TracingScope scope_{this};
};

}  // namespace kernlet::detail
