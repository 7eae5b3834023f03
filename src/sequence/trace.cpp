#include "sequence/trace.h"

#include <algorithm>
#include <set>
#include <utility>

#include "check/enabled.h"
#include "cuda/scratch.h"
#include "launch/argument_keys.h"
#include "launch/placement.h"
#include "launch/stream_plan.h"

namespace kernlet::detail {

/// Turns a step's launches into its nodes.
class Trace::NodeRecorder final : public LaunchRecorder {
 public:
  NodeRecorder(Trace& trace, Device device) : trace_(trace), device_(device) {}

  void record_step(std::size_t step, Arguments inputs) {
    nodes_ = &trace_.nodes_[step];
    count_ = 0;
    taken_.clear();
    trace_.recording_.steps[step].run(inputs, device_, {}, this);
    if (count_ == nodes_->size()) return;
    trace_.graph_.reset();
    nodes_->resize(count_);
  }

  // An array's new alignment can change which kernels a GEMM needs, and a number's new type
  // which instance of a template runs.
  void record(const GpuExecutable& kernel, const LaunchConfig& config, void** parameters) override {
    if (count_ == nodes_->size()) {
      trace_.graph_.reset();
      nodes_->emplace_back();
    }
    if (!(*nodes_)[count_++].assign(kernel, config, parameters)) trace_.graph_.reset();
  }

  std::shared_ptr<void> workspace(std::size_t bytes) override {
    std::vector<Workspace>& all = trace_.workspaces_;
    std::size_t index = 0;
    while (index < all.size() &&
           (all[index].bytes < bytes || std::ranges::count(taken_, index) > 0))
      ++index;
    if (index == all.size()) all.push_back({lasting_scratch_memory(bytes, device_), bytes});
    taken_.push_back(index);
    return all[index].memory;
  }

 private:
  Trace& trace_;
  Device device_;
  std::vector<KernelNode>* nodes_ = nullptr;
  std::size_t count_ = 0;
  std::vector<std::size_t> taken_;
};

Trace::~Trace() { wait(); }

void Trace::wait() {
  const std::scoped_lock lock(mutex_);
  if (last_replay_) last_replay_->wait();
}

bool Trace::is_idle() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && (!last_replay_ || last_replay_->reached());
}

bool Trace::fits(Arguments closed_over) const {
  for (std::size_t i = 0; i < closed_over.size(); ++i) {
    const ArrayView* array = closed_over[i].array();
    if (!array || !same_layout(*array, recording_.closed_over[i].view)) return false;
  }
  return true;
}

// A library's pool may have given the function memory that work on its current stream still uses.
void Trace::follow_allocations(Stream stream) const {
  std::set<Stream> seen;
  for (const ClosedOver& array : recording_.closed_over) {
    Stream other = array.view.stream();
    if (array.view.stream_role() == StreamRole::Current && seen.insert(other).second &&
        !is_capturing(other))
      order_streams(other, stream);
  }
}

void Trace::run(Arguments arguments, Arguments closed_over, std::optional<Stream> stream) {
  std::vector<Argument> joined;
  if (!closed_over.empty()) {
    joined.assign(arguments.begin(), arguments.end());
    joined.insert(joined.end(), closed_over.begin(), closed_over.end());
  }
  const Arguments inputs = closed_over.empty() ? arguments : joined;
  const LaunchConfig where{.stream = stream, .device = recording_.device};
  const Device device = launch_device(recording_.name, where, inputs);
  const std::scoped_lock lock(mutex_);
  if (device.is_host()) {
    check_each(inputs, device);
    launch_each(inputs, device, stream);
    return;
  }

  if (is_checking()) [[unlikely]] {
    warn_unchecked(
        recording_.name,
        "On a GPU a sequence is a graph, which has no checks. Call its function directly.");
  }
  require_stream_on(device, recording_.name, stream);
  const ContextScope scope(Gpu::get(device));
  const StreamPlan streams(where, inputs);
  const bool capturing = is_capturing(streams.stream());
  capturing ? check_each(inputs, device) : update_nodes(inputs, device);
  streams.order_before();
  if (!std::exchange(has_run_, true) && !capturing) follow_allocations(streams.stream());
  capturing ? launch_each(inputs, device, streams.stream()) : replay(streams.stream());
  streams.order_after();
  if (capturing && !closed_over.empty()) in_other_graph_ = true;
}

void Trace::check_each(Arguments inputs, Device device) {
  LaunchRecorder only_checks;
  for (Step& step : recording_.steps) step.run(inputs, device, {}, &only_checks);
}

void Trace::launch_each(Arguments inputs, Device device, std::optional<Stream> stream) {
  for (Step& step : recording_.steps) step.run(inputs, device, stream, nullptr);
}

void Trace::update_nodes(Arguments inputs, Device device) {
  CUcontext context = nullptr;
  driver().cuCtxGetCurrent(&context);
  // If a step is refused, `context_` stays null and the next call goes through them all.
  const bool all = std::exchange(context_, nullptr) != context;
  if (all) graph_.reset();

  values_.resize(inputs.size());
  std::vector<char> changed(inputs.size());
  std::string value;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    value.clear();
    append_value(value, inputs[i]);
    changed[i] = static_cast<char>(value != values_[i]);
    values_[i].swap(value);
  }

  NodeRecorder recorder(*this, device);
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (all || std::ranges::any_of(recording_.steps[i].inputs(),
                                   [&](std::size_t input) { return changed[input] != 0; }))
      recorder.record_step(i, inputs);
  }
  context_ = context;
}

void Trace::replay(Stream stream) {
  if (!graph_) {
    std::vector<KernelNode*> nodes;
    for (std::vector<KernelNode>& of_step : nodes_) {
      for (KernelNode& node : of_step) nodes.push_back(&node);
    }
    if (nodes.empty()) return;
    // The driver orders only the launches of one graph.
    if (last_replay_) last_replay_->hold_back(stream);
    graph_.emplace(std::move(nodes), recording_.name);
  }
  graph_->launch(stream, recording_.name);
  if (last_replay_) {
    last_replay_->record(stream);
  } else if (!recording_.closed_over.empty() || !workspaces_.empty()) {
    last_replay_.emplace(stream);
  }
}

}  // namespace kernlet::detail
