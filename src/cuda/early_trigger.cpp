#include "cuda/early_trigger.h"

#include <optional>

#include "cuda/stream.h"

namespace kernlet::detail {
namespace {

struct LastNode {
  cuuint64_t capture = 0;
  /// Null unless the next node depends on exactly one.
  CUgraphNode node = nullptr;
  bool operator==(const LastNode&) const = default;
};

thread_local LastNode noted_node;

std::optional<LastNode> last_node_of(Stream stream) {
  if (same_stream(stream, nullptr)) return std::nullopt;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t capture = 0;
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  driver().cuStreamGetCaptureInfo(stream, &status, &capture, nullptr, &nodes, &edges, &count);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return std::nullopt;
  return LastNode{capture, count == 1 ? nodes[0] : nullptr};
}

bool is_programmatic(CUgraphNode node) {
  CUgraphNode before = nullptr;
  CUgraphEdgeData edge{};
  std::size_t count = 1;
  driver().cuGraphNodeGetDependencies(node, &before, &edge, &count);
  return before && edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
}

}  // namespace

Predecessor predecessor_in(Stream stream) {
  const std::optional<LastNode> last = last_node_of(stream);
  if (!last) return Predecessor::NotCaptured;
  const bool triggers = last->node && (*last == noted_node || is_programmatic(last->node));
  return triggers ? Predecessor::TriggersEarly : Predecessor::Ordinary;
}

void note_early_trigger(Stream stream) { noted_node = last_node_of(stream).value_or(LastNode{}); }

}  // namespace kernlet::detail
