// Stores the zeros of the rows that are in no group.
#pragma once

#include <kernlet/gemm/epilogue/compound.cuh>

namespace kernlet::gemm {

/// The calling warp is the `warp`-th of `warps`, which take the rows from `first` in turn.
struct ZeroRows {
  template <class Fused>
  __device__ void of(const Fused& fused) const {
    if constexpr (Fused::kIsCompound) {
      of_sinks(fused.slots, typename Fused::Sinks{});
    } else {
      fill<typename Fused::Out>(fused.out);
    }
  }

  Index first, warp, warps;

 private:
  template <class... Kinds>
  __device__ void of_sinks(const TensorArg* slots, List<Kinds...>) const {
    (of_sink(slots, Kinds{}), ...);
  }

  template <int kSlot, int kStored, class Out, int kItemsPerPair>
  __device__ void of_sink(const TensorArg* slots,
                          Stored<kSlot, kStored, Out, kItemsPerPair>) const {
    fill<Out>(slots[kSlot]);
  }
  template <int kSlot, int kStored, int kScalesSlot, int kItemsPerPair>
  __device__ void of_sink(const TensorArg* slots,
                          Quantized<kSlot, kStored, kScalesSlot, kItemsPerPair>) const {
    fill<unsigned char>(slots[kSlot]);
    fill<float>(slots[kScalesSlot]);
  }
  /// The kernel that finishes a reduction knows the groups itself.
  template <int kSlot, class Reducer, Axes kAxes, int kItemsPerPair>
  __device__ void of_sink(const TensorArg*, Reduction<kSlot, Reducer, kAxes, kItemsPerPair>) const {
  }

  template <class Out>
  __device__ void fill(const TensorArg& out) const {
#pragma unroll 1
    for (Index row = first + warp; row < out.sizes[1]; row += warps) {
#pragma unroll 1
      for (Index column = threadIdx.x % 32; column < out.sizes[2]; column += 32)
        *address<Out>(out, {0, row, column}) = Out(0.0F);
    }
  }
};

}  // namespace kernlet::gemm
