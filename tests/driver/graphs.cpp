// Graphs of kernel nodes in one chain. A replay logs "replay", and then each node as a launch.
#include <algorithm>
#include <deque>
#include <utility>

#include "stand_in.h"
#include "state.h"

using namespace stand_in;

struct CUgraphNode_st {
  void assign(const CUDA_KERNEL_NODE_PARAMS& given) {
    launch = given;
    parameters.clear();
    std::size_t offset = 0;
    std::size_t size = 0;
    while (cuKernelGetParamInfo(reinterpret_cast<CUkernel>(given.func), parameters.size(), &offset,
                                &size) == CUDA_SUCCESS)
      parameters.emplace_back(static_cast<const char*>(given.kernelParams[parameters.size()]),
                              size);
  }

  CUDA_KERNEL_NODE_PARAMS launch{};
  std::vector<std::string> parameters;
  std::vector<CUlaunchAttribute> attributes;
  CUgraphNode before = nullptr;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  std::vector<std::pair<CUgraphNode, CUgraphNode_st>> nodes;
};

void stand_in::capture_launch(StreamState& stream, const CUlaunchConfig& config) {
  static auto& captured = *new std::deque<CUgraphNode_st>;
  CUgraphNode_st& node = captured.emplace_back();
  node.attributes.assign(config.attrs, config.attrs + config.numAttrs);
  node.before = std::exchange(stream.last, &node);
}

int stand_in_live_graphs() { return state().live_graphs; }

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  *function = reinterpret_cast<CUfunction>(kernel);
  return current_device() < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, std::size_t,
                              const CUDA_KERNEL_NODE_PARAMS* launch) {
  *node = &graph->nodes.emplace_back();
  (*node)->assign(*launch);
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID which,
                                       const CUkernelNodeAttrValue* value) {
  node->attributes.push_back({which, {}, *value});
  return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* edge, std::size_t) {
  (*to)->before = *from;
  if (edge->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
    (*to)->attributes.push_back({CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 {},
                                 {.programmaticStreamSerializationAllowed = 1}});
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* before, CUgraphEdgeData* edge,
                                    std::size_t* count) {
  *before = node->before;
  *count = node->before ? 1 : 0;
  if (std::ranges::count(node->attributes, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                         &CUlaunchAttribute::id) > 0)
    edge->type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long) {
  CUgraphExec_st copy;
  for (CUgraphNode_st& node : graph->nodes) {
    if (node.before != (copy.nodes.empty() ? nullptr : copy.nodes.back().first))
      return CUDA_ERROR_INVALID_VALUE;
    copy.nodes.emplace_back(&node, node);
  }
  *ready = new CUgraphExec_st(std::move(copy));
  ++state().live_graphs;
  log("instantiate nodes=" + std::to_string(graph->nodes.size()));
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec ready) {
  log_if_capturing("cuGraphExecDestroy");
  delete ready;
  --state().live_graphs;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec ready, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  const auto found =
      std::ranges::find(ready->nodes, node, [](const auto& pair) { return pair.first; });
  if (found == ready->nodes.end()) return CUDA_ERROR_INVALID_VALUE;
  found->second.assign(*launch);
  log("update node=" + std::to_string(found - ready->nodes.begin()));
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  const std::scoped_lock lock(state().mutex);
  log("replay stream=" + number(stream));
  for (auto& [handle, node] : ready->nodes) {
    const CUDA_KERNEL_NODE_PARAMS& x = node.launch;
    const CUlaunchConfig config = {x.gridDimX,
                                   x.gridDimY,
                                   x.gridDimZ,
                                   x.blockDimX,
                                   x.blockDimY,
                                   x.blockDimZ,
                                   x.sharedMemBytes,
                                   stream,
                                   node.attributes.data(),
                                   static_cast<unsigned>(node.attributes.size())};
    std::vector<void*> parameters;
    parameters.reserve(node.parameters.size());
    for (std::string& bytes : node.parameters) parameters.push_back(bytes.data());
    if (const CUresult result = cuLaunchKernelEx(&config, x.func, parameters.data(), nullptr))
      return result;
  }
  return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destroy, unsigned,
                            unsigned) {
  *object = new CUuserObject_st{destroy, data};
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph, CUuserObject object, unsigned, unsigned) {
  const std::scoped_lock lock(state().mutex);
  state().user_objects.push_back(object);
  return CUDA_SUCCESS;
}

void stand_in_destroy_captured_graphs() {
  const std::scoped_lock lock(state().mutex);
  for (CUuserObject object : std::exchange(state().user_objects, {})) {
    object->destroy(object->data);
    delete object;
  }
}
