#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/tracing.h"
#include "launch/sequence/step.h"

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
  /// Where the launches were configured to run, if any was.
  Device device = Device::any();
};

/// Takes down this thread's launches while it lives, and makes none.
class Tracer {
 public:
  Tracer(std::string name, Arguments arguments);
  virtual ~Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// A static argument must be a number, and the function can read it.
  Placeholder argument(std::size_t index, bool is_static = false) const;
  /// For a sequence inside this one.
  Placeholder as_placeholder(const Argument& argument, bool is_static);

  /// Checks the step now, so that an error comes from the line that is at fault.
  void record(std::string_view what, const LaunchConfig& config, Arguments arguments,
              Step::Action action);

  Recording finish() { return std::move(recording_); }

 private:
  /// What keeps an array's memory alive.
  virtual std::shared_ptr<void> owner_of(const ArrayView& array);

  std::shared_ptr<PlaceholderState> new_placeholder(std::size_t input) const;
  Placeholder close_over(const Argument& argument);
  Operand operand_for(const std::string& where, const Argument& argument);

  std::uint64_t id_;
  std::size_t argument_count_;
  std::vector<Argument> inputs_;
  Recording recording_;
  /// Where the steps so far would have run.
  Device device_ = Device::any();
  TracingScope scope_{this};
};

}  // namespace kernlet::detail
