#pragma once

#include <array>

#include "gemm/problem/problem.h"
#include "kernlet/gemm/gemm.h"

// The parts of a problem that later steps depend on, as keys for their caches.
namespace kernlet::detail {

/// All of a problem that is compiled into a kernel.
struct GemmTypes {
  struct OfMatrix {
    bool is_packed() const { return group_scale != DType::Other; }

    DType dtype;
    bool k_major;
    /// Of its blocks of scales. Both are -1 if it has none.
    std::int8_t log_rows, log_columns;
    bool is_gathered;
    /// Of a packed matrix.
    DType group_scale;
    bool has_zero_points;
    auto operator<=>(const OfMatrix&) const = default;
  };
  struct OfOperand {
    DType dtype;
    Role role;
    auto operator<=>(const OfOperand&) const = default;
  };

  static OfMatrix of(const Matrix& matrix);

  explicit GemmTypes(const GemmProblem& problem);
  auto operator<=>(const GemmTypes&) const = default;

  InlineVector<OfMatrix, kMostMatrices> matrices;
  InlineVector<OfOperand, kMostOperands> operands;
  InlineVector<DType, kMostOutputs> outputs;
  bool is_compound;
  Grouping grouping;
};

/// All that a plan and its launch depend on. Calls with equal keys differ only in their addresses,
/// and in the operands' strides, which kernels take as they come.
struct PlanKey {
  struct Layout {
    std::array<long long, 3> sizes, strides;
    /// The low four bits of the address, with those of any scales.
    std::uintptr_t misalignment;
    gemm::Encoding encoding;
    bool operator==(const Layout&) const = default;
  };
  struct Hash {
    std::size_t operator()(const PlanKey& key) const;
  };

  PlanKey(const GemmProblem& problem, const gemm::Options& options, Device where);
  bool operator==(const PlanKey&) const = default;

  GemmTypes types;
  std::array<std::int64_t, 3> sizes;
  int groups;
  /// Of the matrices, and then the outputs.
  InlineVector<Layout, kMostMatrices + kMostOutputs> layouts;
  gemm::Engine engine;
  bool tf32;
  Device device;
};

}  // namespace kernlet::detail
