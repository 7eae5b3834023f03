#include "gemm/problem_type.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/epilogue_source.h"
#include "gemm/packed/layout.h"

namespace kernlet::detail {
namespace {

std::string scaling_text(const GemmTypes::OfMatrix& matrix) {
  return cat("kernlet::gemm::Scaling::", matrix.log_columns < 0 || matrix.is_packed() ? "kNone"
                                         : matrix.log_columns == kLogBlock            ? "kPerKBlock"
                                                                                      : "kPerRow");
}

}  // namespace

std::string problem_type(const GemmTypes& types) {
  const GemmTypes::OfMatrix& a = types.matrices[0];
  const GemmTypes::OfMatrix& b = types.matrices[1];
  return cat("kernlet::gemm::Problem<", item_type(a.dtype), ", ",
             b.is_packed() ? packing_type(b) : item_type(b.dtype), ", ", bool_text(a.k_major), ", ",
             bool_text(b.k_major), ", ", types.matrices.size() - 1, ", ",
             grouping_text(types.grouping), ", ", bool_text(a.is_gathered), ", ", scaling_text(a),
             ", ", scaling_text(b), ", ", b.is_packed() ? int{b.log_columns} : 0, '>');
}

AllSources sources_of(const GemmProblem& problem) {
  AllSources sources{{problem.groups}};
  std::ranges::transform(problem.matrices, sources.matrices, to_kernel_matrix);
  if (problem.b().is_packed())
    std::ranges::transform(std::span(problem.matrices).subspan(1), sources.packed,
                           to_packed_matrix);
  return sources;
}

}  // namespace kernlet::detail
