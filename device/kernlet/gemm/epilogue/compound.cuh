// A compound epilogue is one that has several results, reductions, indices, other widths than the
// accumulator's, or integer results.
//
// Its function works on two neighbouring columns of the accumulator, which one thread has. A value
// of N / 2, N or 2N columns then has 1, 2 or 4 items for that pair. The function has these members:
//
// - `apply(sink, row, pair, x...)`. `pair` is half the first column, and each `x` has `x[item]`.
//   It calls `sink(Slot<i>{}, items)` for each unreduced result, and for each reduction's input.
// - `finish(Slot<i>{}, total, operand)` gives a reduced result. `total(Slot<j>{})` is a whole
//   reduction, and `operand(Slot<k>{})` is the function's input number k.
#pragma once

#include <kernlet/gemm/epilogue/epilogue.cuh>
#include <kernlet/gemm/epilogue/reducers.cuh>

namespace kernlet::gemm {

template <int kIndex>
struct Slot {};

template <class... Types>
struct List {};

/// A number that is an integer. Its TensorArg holds it in place of an address.
struct Integer : Number {};

/// The `kIndex`-th operand.
template <int kIndex, class Role, int kItemsPerPair>
struct Operand {};

/// An unreduced result. `kSlot` is its index among all results, and `kStored` among the unreduced
/// ones.
template <int kSlot, int kStored, class Out, int kItemsPerPair>
struct Stored {};

/// The same in FP8, with a scale for each 128 columns of a row, which goes to `kScalesSlot`.
template <int kSlot, int kStored, int kScalesSlot, int kItemsPerPair>
struct Quantized {};

template <class Sink>
constexpr int kSlotsOf = 1;
template <int kSlot, int kStored, int kScalesSlot, int kItemsPerPair>
constexpr int kSlotsOf<Quantized<kSlot, kStored, kScalesSlot, kItemsPerPair>> = 2;

enum class Axes { Rows, Columns, Both };

/// A reduction over `kAxes`. Each warp writes partial results to its slot, as (batch, part, item),
/// and a second kernel merges the parts. A part is a tile's columns, a band's rows, or both.
template <int kSlot, class Reducer, Axes kAxes, int kItemsPerPair>
struct Reduction {};

/// A result that the second kernel writes.
template <int kSlot, class Out, Axes kAxes>
struct Reduced {};

/// `Sinks` lists the Stored and Quantized results and the Reductions, and `Finished` the Reduced
/// results. The function's first `kAccumulatorCount` inputs are accumulators.
template <class Function, int kAccumulatorCount, class Operands, class Sinks, class Finished>
struct CompoundEpilogue;

template <class FunctionType, int kAccumulatorCount, class... OperandTypes, class... SinkTypes,
          class... FinishedTypes>
struct CompoundEpilogue<FunctionType, kAccumulatorCount, List<OperandTypes...>, List<SinkTypes...>,
                        List<FinishedTypes...>> {
  using Function = FunctionType;
  using Operands = List<OperandTypes...>;
  using Sinks = List<SinkTypes...>;
  using Finished = List<FinishedTypes...>;
  static constexpr bool kIsCompound = true;
  static constexpr int kAccumulators = kAccumulatorCount;

  __device__ const TensorArg& extent() const { return accumulator; }

  /// The accumulator's (batch, M, N). Its data is null.
  TensorArg accumulator;
  /// The results, each reduction's partial results, and each quantised result's scales.
  TensorArg slots[(sizeof...(FinishedTypes) + ... + kSlotsOf<SinkTypes>)];
  TensorArg operands[sizeof...(OperandTypes) > 0 ? sizeof...(OperandTypes) : 1];
};

}  // namespace kernlet::gemm
