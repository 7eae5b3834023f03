// All of a problem that is compiled into a tensor-core kernel. Each engine's Config adds its tile.
#pragma once

#include <kernlet/gemm/scheduler/abi.h>

#include <kernlet/gemm/epilogue/items.cuh>

namespace kernlet::gemm {

/// Where a matrix's scales are applied: once for each row, or for each k-block of it.
enum class Scaling { kNone, kPerRow, kPerKBlock };

/// For 4-bit weights, `BType` is their Packing, and `kLogOfGroup` is as in KernletPackedMatrix.
template <class AType, class BType, bool kIsAKMajor, bool kIsBKMajor, int kWeightCount,
          KernletGrouping kGrouping, bool kIsGathered, Scaling kScalingOfA, Scaling kScalingOfB,
          int kLogOfGroup>
struct Problem {
  using A = AType;
  using B = BType;
  static constexpr bool kAKMajor = kIsAKMajor;
  static constexpr bool kBKMajor = kIsBKMajor;
  static constexpr int kItemBytes = sizeof(A);
  static constexpr int kWeights = kWeightCount;
  static constexpr bool kIsInt8 = kIsInteger<A>;
  static constexpr bool kIsFp8 = kItemBytes == 1 && !kIsInt8;

  static constexpr bool kGroupsRows = kGrouping == KernletGrouping::kRows;
  static constexpr bool kGroupsDepth = kGrouping == KernletGrouping::kDepth;
  static constexpr bool kIsGrouped = kGroupsRows || kGroupsDepth;
  static constexpr bool kGathers = kIsGathered;

  static constexpr bool kScalesRowsOfA = kScalingOfA == Scaling::kPerRow;
  static constexpr bool kScalesRowsOfB = kScalingOfB == Scaling::kPerRow;
  static constexpr bool kScalesBlocksOfA = kScalingOfA == Scaling::kPerKBlock;
  static constexpr bool kScalesBlocksOfB = kScalingOfB == Scaling::kPerKBlock;
  static constexpr bool kScalesRows = kScalesRowsOfA || kScalesRowsOfB;
  static constexpr bool kScalesBlocks = kScalesBlocksOfA || kScalesBlocksOfB;
  static constexpr int kLogGroup = kLogOfGroup;
  static constexpr bool kDecodes = kLogGroup > 0;

  /// Only 16-bit items can be transposed on their way to an MMA.
  static_assert((kAKMajor && kBKMajor) || (kItemBytes == 2 && !kDecodes));
  static_assert(!kGroupsRows || kAKMajor);
  static_assert(!kGroupsDepth || (!kAKMajor && !kBKMajor));
};

}  // namespace kernlet::gemm
