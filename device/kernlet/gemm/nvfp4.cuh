// To and from NVFP4, on any GPU and on the CPU. Each thread takes blocks of 16 values.
#pragma once

#include <kernlet/gemm/epilogue/epilogue.cuh>

namespace kernlet::gemm {

constexpr float kLargestValue = 6;
constexpr float kLargestScale = 448;

/// Where the scale of a row's `block` is, in rows of `blocks`.
__device__ inline Index scale_offset(Index row, Index block, Index blocks) {
  const Index tile = row / 128 * ((blocks + 3) / 4) + block / 4;
  return tile * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4;
}

__device__ inline float from_e2m1(unsigned code) {
  const unsigned magnitude = code & 7;
  const float value =
      magnitude < 2 ? 0.5F * magnitude : 0.25F * ((2 + magnitude % 2) << magnitude / 2);
  return (code & 8) != 0 ? -value : value;
}

/// To nearest even, saturating.
__device__ inline unsigned to_e2m1(float value) {
  const float x = fabsf(value);
  return (value < 0 ? 8 : 0) + (x > 0.25F) + (x >= 0.75F) + (x > 1.25F) + (x >= 1.75F) +
         (x > 2.5F) + (x >= 3.5F) + (x > 5);
}

__device__ inline Index first_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index index_step() { return Index{gridDim.x} * blockDim.x; }

/// `values` is (rows, K / 2) bytes, and `to` is (rows, K) and contiguous. A value has 2 significant
/// bits and a scale 4, so bfloat16 holds their product exactly.
__global__ void expand_nvfp4(TensorArg values, const __nv_fp8_e4m3* scales, __nv_bfloat16* to) {
  struct alignas(16) Block {
    __nv_bfloat16 items[16];
  };
  const Index blocks = values.sizes[2] / 8;
  for (Index i = first_index(); i < values.sizes[1] * blocks; i += index_step()) {
    const auto* pairs = address<const unsigned char>(values, {0, i / blocks, i % blocks * 8});
    const float scale =
        fabsf(static_cast<float>(scales[scale_offset(i / blocks, i % blocks, blocks)]));
    Block block;
    for (int j = 0; j < 16; ++j)
      block.items[j] = __nv_bfloat16(from_e2m1(pairs[j / 2] >> j % 2 * 4) * scale);
    reinterpret_cast<Block*>(to)[i] = block;
  }
}

template <class T>
__device__ inline float largest_in_block(const TensorArg& x, Index row, Index block) {
  float largest = 0;
  for (int j = 0; j < 16; ++j)
    largest = maximum(largest, fabsf(read<T>(x, {0, row, block * 16 + j})));
  return largest;
}

__global__ void clear_factor(float* factor) { *factor = 0; }

/// The factor that gives the largest block the largest scale. Positive floats order as their bits
/// do, with NaN on top.
template <class T>
__global__ void find_factor(TensorArg x, float* factor) {
  const Index blocks = x.sizes[2] / 16;
  float largest = 0;
  for (Index i = first_index(); i < x.sizes[1] * blocks; i += index_step())
    largest = maximum(largest, largest_in_block<T>(x, i / blocks, i % blocks));
  atomicMax(reinterpret_cast<unsigned*>(factor),
            __float_as_uint(fabsf(largest / (kLargestValue * kLargestScale))));
}

/// It writes the scales' padding too, as zeros.
template <class T>
__global__ void quantize_nvfp4(TensorArg x, const float* factor, unsigned char* values,
                               __nv_fp8_e4m3* scales) {
  const Index rows = x.sizes[1];
  const Index blocks = x.sizes[2] / 16;
  const Index padded = (blocks + 3) / 4 * 4;
  for (Index i = first_index(); i < (rows + 127) / 128 * 128 * padded; i += index_step()) {
    const Index row = i / padded;
    const Index block = i % padded;
    const bool inside = row < rows && block < blocks;
    const __nv_fp8_e4m3 scale(inside && *factor != 0
                                  ? largest_in_block<T>(x, row, block) / kLargestValue / *factor
                                  : 0.0F);
    scales[scale_offset(row, block, blocks)] = scale;
    const float unit = static_cast<float>(scale) * *factor;
    for (int j = 0; inside && j < 16; j += 2) {
      const auto code = [&](int k) {
        return unit == 0 ? 0 : to_e2m1(read<T>(x, {0, row, block * 16 + k}) / unit);
      };
      values[(row * blocks + block) * 8 + j / 2] = code(j) | code(j + 1) << 4;
    }
  }
}

}  // namespace kernlet::gemm
