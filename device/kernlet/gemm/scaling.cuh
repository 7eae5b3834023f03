// How the 8-bit formats choose a block's scale, and round its items.
#pragma once

#include <kernlet/gemm/epilogue/functions.cuh>
#include <kernlet/gemm/epilogue/items.cuh>

namespace kernlet::gemm {

/// DeepSeek's floor for a block's largest magnitude, which the formats with blocks of 128 keep.
constexpr float kLeastOfBlock = 1e-4F;
/// For a whole row, the floor only keeps the scale a normal number.
constexpr float kLeastOfRow = 0x1p-100F;

/// A NaN or an infinity among the items makes every one of the block read back as NaN.
template <class Item>
__device__ inline float scale_for(float largest, float least) {
  return maximum(largest, least) / (kIsInteger<Item> ? 127.0F : 448.0F);
}

/// What is then converted to the item's type.
template <class Item>
__device__ inline float unscaled(float x, float scale) {
  return kIsInteger<Item> ? rintf(x / scale) : x / scale;
}

}  // namespace kernlet::gemm
