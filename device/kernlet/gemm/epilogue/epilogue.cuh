// What every engine knows of an epilogue: its function, its operands and its output.
#pragma once

#include <kernlet/gemm/epilogue/functions.cuh>
#include <kernlet/gemm/tensor.cuh>

namespace kernlet::gemm {

// An operand's role says how it varies, and so how little of it a thread must read.
struct Number {};
template <class T>
struct PerRow {};
template <class T>
struct PerColumn {};
template <class T>
struct PerItem {};

__device__ inline float operand_at(Number, const TensorArg& operand, const Coord&) {
  return operand.value;
}

template <template <class> class Role, class T>
__device__ inline float operand_at(Role<T>, const TensorArg& operand, const Coord& place) {
  return read<T>(operand, place);
}

template <class... Roles>
struct RoleList {};

template <class Function, class... Values>
__device__ inline float evaluate(RoleList<>, const TensorArg*, const Coord&, Values... values) {
  return Function::apply(values...);
}

template <class Function, class Role, class... Roles, class... Values>
__device__ inline float evaluate(RoleList<Role, Roles...>, const TensorArg* operands,
                                 const Coord& place, Values... values) {
  return evaluate<Function>(RoleList<Roles...>{}, operands + 1, place, values...,
                            operand_at(Role{}, *operands, place));
}

/// `FunctionType::apply` takes the accumulator and a float for each operand.
template <class FunctionType, class OutType, class... RoleTypes>
struct Epilogue {
  using Function = FunctionType;
  using Out = OutType;
  using Roles = RoleList<RoleTypes...>;
  static constexpr int kOperands = sizeof...(RoleTypes);
  static constexpr bool kIsCompound = false;

  /// A tensor with the accumulator's sizes.
  __device__ const TensorArg& extent() const { return out; }

  /// Computes and stores one item, if it is inside the output.
  __device__ void apply_and_store(const Coord& place, float accumulator) const {
    if (place.row >= out.sizes[1] || place.column >= out.sizes[2]) return;
    *address<Out>(out, place) = Out(evaluate<Function>(Roles{}, operands, place, accumulator));
  }

  TensorArg out;
  TensorArg operands[kOperands > 0 ? kOperands : 1];
};

}  // namespace kernlet::gemm
