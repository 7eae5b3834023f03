#include "sequence/graph.h"

#include <cstring>
#include <numeric>

#include "cuda/stream.h"

namespace kernlet::detail {

bool KernelNode::assign(const GpuExecutable& kernel, const LaunchConfig& config,
                        void** parameters) {
  const std::vector<std::size_t>& sizes = kernel.parameter_sizes();
  const bool same_kind = kernel_ == &kernel && config.cluster == config_.cluster;
  if (!same_kind) {
    kernel_ = &kernel;
    bytes_.resize(std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}));
    parameters_.clear();
    for (std::size_t i = 0, offset = 0; i < sizes.size(); offset += sizes[i++])
      parameters_.push_back(&bytes_[offset]);
  }
  changed_ |= config.grid != config_.grid || config.block != config_.block ||
              config.shared_bytes != config_.shared_bytes;
  config_ = config;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (std::memcmp(parameters_[i], parameters[i], sizes[i]) == 0) continue;
    std::memcpy(parameters_[i], parameters[i], sizes[i]);
    changed_ = true;
  }
  return same_kind;
}

CUDA_KERNEL_NODE_PARAMS KernelNode::describe() {
  const Dim3& grid = config_.grid;
  const Dim3& block = config_.block;
  return {function_,          narrow(grid.x),  narrow(grid.y),  narrow(grid.z),
          narrow(block.x),    narrow(block.y), narrow(block.z), narrow(config_.shared_bytes),
          parameters_.data(), nullptr,         nullptr,         nullptr};
}

Graph::Graph(std::vector<KernelNode*> nodes, std::string_view name)
    : cuda_(driver()),
      nodes_(std::move(nodes)),
      graph_(nullptr, cuda_.cuGraphDestroy),
      ready_(nullptr, cuda_.cuGraphExecDestroy) {
  const RelaxedCapture relaxed;
  CUgraph graph = nullptr;
  check(cuda_.cuGraphCreate(&graph, 0), "cuGraphCreate", name);
  graph_.reset(graph);
  const KernelNode* last = nullptr;
  for (KernelNode* node : nodes_) {
    add(*node, last);
    last = node;
  }
  CUgraphExec ready = nullptr;
  check(cuda_.cuGraphInstantiate(&ready, graph, 0), "cuGraphInstantiate", name);
  ready_.reset(ready);
}

Graph::~Graph() {
  const RelaxedCapture relaxed;
  ready_.reset();
  graph_.reset();
}

void Graph::add(KernelNode& node, const KernelNode* before) {
  const GpuExecutable& kernel = *node.kernel_;
  const LaunchConfig& config = node.config_;
  const auto require = [&](CUresult result, const char* call) {
    if (result != CUDA_SUCCESS) kernel.explain(result, config, call);
  };
  require(cuda_.cuKernelGetFunction(&node.function_, kernel.handle()), "cuKernelGetFunction");
  const CUDA_KERNEL_NODE_PARAMS description = node.describe();
  require(cuda_.cuGraphAddKernelNode(&node.handle_, graph_.get(), nullptr, 0, &description),
          "cuGraphAddKernelNode");
  node.changed_ = false;

  const auto set = [&](CUlaunchAttributeID which, const CUlaunchAttributeValue& value) {
    require(cuda_.cuGraphKernelNodeSetAttribute(node.handle_, which, &value),
            "cuGraphKernelNodeSetAttribute");
  };
  if (const std::optional<Dim3>& size = config.cluster)
    set(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        {.clusterDim = {narrow(size->x), narrow(size->y), narrow(size->z)}});
  if (config.cooperative) set(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1});
  if (!before) return;
  CUgraphEdgeData edge{};
  // cuda/early_trigger.h says when it pays.
  if (config.programmatic && (before->config_.programmatic || !kernel.may_launch_plainly())) {
    edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  }
  require(cuda_.cuGraphAddDependencies(graph_.get(), &before->handle_, &node.handle_, &edge, 1),
          "cuGraphAddDependencies");
}

void Graph::launch(Stream stream, std::string_view name) {
  for (KernelNode* node : nodes_) {
    if (!node->changed_) continue;
    const CUDA_KERNEL_NODE_PARAMS description = node->describe();
    check(cuda_.cuGraphExecKernelNodeSetParams(ready_.get(), node->handle_, &description),
          "cuGraphExecKernelNodeSetParams", name);
    node->changed_ = false;
  }
  check(cuda_.cuGraphLaunch(ready_.get(), stream), "cuGraphLaunch", name);
}

}  // namespace kernlet::detail
