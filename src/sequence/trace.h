#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "cuda/stream.h"
#include "sequence/graph.h"
#include "sequence/tracer.h"

namespace kernlet::detail {

/// A recording, and the graph that replays it. Any thread may run it.
class Trace {
 public:
  explicit Trace(Recording recording)
      : recording_(std::move(recording)), nodes_(recording_.steps.size()) {}
  /// Waits, if a replay still uses memory that this keeps alive.
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  const std::deque<ClosedOver>& closed_over() const { return recording_.closed_over; }

  bool follows_objects() const { return recording_.follows_objects; }
  /// Whether those arrays, as they are now, have the layouts that were traced.
  bool fits(Arguments closed_over) const;

  /// `arguments` have the layouts that were traced, and `closed_over` fits.
  void run(Arguments arguments, Arguments closed_over, std::optional<Stream> stream);

  /// Whether it can be destroyed with no wait.
  bool is_idle();
  /// Until it can.
  void wait();
  /// Whether a graph of the caller's refers to memory that this keeps alive.
  bool is_in_other_graph() const { return in_other_graph_; }

  /// For the bindings.
  std::shared_ptr<void> attachment;

 private:
  class NodeRecorder;
  struct Workspace {
    std::shared_ptr<void> memory;
    std::size_t bytes;
  };

  void follow_allocations(Stream stream) const;
  void launch_each(Arguments inputs, Device device, std::optional<Stream> stream);
  void check_each(Arguments inputs, Device device);
  void update_nodes(Arguments inputs, Device device);
  void replay(Stream stream);

  std::atomic<bool> in_other_graph_ = false;
  std::mutex mutex_;  // Guards all the rest, but for the arrays that were closed over.
  Recording recording_;
  bool has_run_ = false;
  /// Of each step, as the inputs' `values_` made them in `context_`.
  std::vector<std::vector<KernelNode>> nodes_;
  std::vector<std::string> values_;
  CUcontext context_ = nullptr;
  /// The steps share these, since they run in turn.
  std::vector<Workspace> workspaces_;
  std::optional<Graph> graph_;
  /// Only where there is memory to keep alive.
  std::optional<Event> last_replay_;
};

}  // namespace kernlet::detail
