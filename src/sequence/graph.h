#pragma once

#include <memory>
#include <vector>

#include "launch/gpu_executable.h"

namespace kernlet::detail {

/// A launch as a graph holds it.
class KernelNode {
 public:
  /// Takes a copy of the launch. Gives false if a graph that has the old one cannot be updated.
  bool assign(const GpuExecutable& kernel, const LaunchConfig& config, void** parameters);

 private:
  friend class Graph;

  CUDA_KERNEL_NODE_PARAMS describe();

  const GpuExecutable* kernel_ = nullptr;
  LaunchConfig config_;
  std::vector<std::byte> bytes_;
  std::vector<void*> parameters_;  // Into bytes_.
  bool changed_ = false;
  CUfunction function_ = nullptr;
  CUgraphNode handle_ = nullptr;
};

/// Kernels that run one after another. It needs a current context on their GPU.
///
/// It is put together node by node. A capture would break if another thread synchronized meanwhile.
class Graph {
 public:
  /// `nodes` must stay where they are.
  Graph(std::vector<KernelNode*> nodes, std::string_view name);
  /// It spoils no capture that is under way.
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Sends the nodes that have changed, and launches. The driver leaves earlier launches as they
  /// were, and starts this one after them, whatever their streams.
  void launch(Stream stream, std::string_view name);

 private:
  void add(KernelNode& node, const KernelNode* before);

  const Driver& cuda_;
  std::vector<KernelNode*> nodes_;
  std::unique_ptr<CUgraph_st, CUresult (*)(CUgraph)> graph_;
  std::unique_ptr<CUgraphExec_st, CUresult (*)(CUgraphExec)> ready_;
};

}  // namespace kernlet::detail
