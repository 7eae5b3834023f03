// What every engine knows of an epilogue: its function, its operands and its output.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <kernlet/gemm/abi.h>

#include <kernlet/gemm/functions.cuh>

namespace kernlet::gemm {

using Index = long long;

struct Place {
  Index batch, row, column;
};

template <class T>
__device__ inline T* address(const TensorArg& tensor, const Place& place) {
  return static_cast<T*>(tensor.data) + place.batch * tensor.strides[0] +
         place.row * tensor.strides[1] + place.column * tensor.strides[2];
}

template <class T>
__device__ inline float read(const TensorArg& tensor, const Place& place) {
  return static_cast<float>(*address<const T>(tensor, place));
}

// An operand's role says how it varies, and so how little of it a thread must read.
struct Number {};
template <class T>
struct PerRow {};
template <class T>
struct PerColumn {};
template <class T>
struct PerItem {};

__device__ inline float operand_at(Number, const TensorArg& operand, const Place&) {
  return operand.value;
}

template <template <class> class Role, class T>
__device__ inline float operand_at(Role<T>, const TensorArg& operand, const Place& place) {
  return read<T>(operand, place);
}

template <class... Roles>
struct RoleList {};

template <class Function, class... Values>
__device__ inline float evaluate(RoleList<>, const TensorArg*, const Place&, Values... values) {
  return Function::apply(values...);
}

template <class Function, class Role, class... Roles, class... Values>
__device__ inline float evaluate(RoleList<Role, Roles...>, const TensorArg* operands,
                                 const Place& place, Values... values) {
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

  /// Computes and stores one item, if it is inside the output.
  __device__ void finish(const Place& place, float accumulator) const {
    if (place.row >= out.sizes[1] || place.column >= out.sizes[2]) return;
    *address<Out>(out, place) = Out(evaluate<Function>(Roles{}, operands, place, accumulator));
  }

  TensorArg out;
  TensorArg operands[kOperands > 0 ? kOperands : 1];
};

}  // namespace kernlet::gemm
