#include "expr/graph.h"

#include "cpp/support.h"
#include "expr/print.h"

namespace kernlet::test {
namespace {

namespace expr = detail::expr;

TEST(Graph, TypesItsNodesAndKeepsEqualOnesOnce) {
  expr::Graph graph(1);
  const expr::NodeId x = graph.add({&expr::kInput});
  const expr::NodeId zero = graph.add({&expr::kConstant, {}, 0.0});
  const expr::NodeId less = graph.add({&expr::operation_named("less"), {x, zero}});
  EXPECT_EQ(graph.add({&expr::operation_named("less"), {x, zero}}), less);
  EXPECT_EQ(graph.nodes()[x].type(), expr::Type::Float);
  EXPECT_EQ(graph.nodes()[less].type(), expr::Type::Bool);
  EXPECT_NE(graph.add({&expr::kConstant, {}, -0.0}), zero);
  EXPECT_EQ(graph.operation_count(), 1U);
}

TEST(Graph, PrintsTheTextThatStoredPlansAreKeyedBy) {
  expr::Graph graph(2);
  const expr::NodeId x = graph.add({&expr::kInput, {}, 1});
  const expr::NodeId two = graph.add({&expr::kConstant, {}, 2});
  graph.add_result(graph.add({&expr::operation_named("less"), {x, two}}));
  EXPECT_EQ(expr::device_function(graph),
            "  __device__ static float apply(float x0, float x1) {\n"
            "    const float v0 = x1;\n"
            "    const float v1 = 2.0F;\n"
            "    const float v2 = v0 < v1;\n"
            "    return v2;\n  }\n");
}

}  // namespace
}  // namespace kernlet::test
