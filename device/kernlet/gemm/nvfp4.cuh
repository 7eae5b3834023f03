// Quantises to NVFP4 in the plain layout of packed/layout.cuh. Each thread takes groups of 16
// values.
#pragma once

#include <kernlet/gemm/packed/fill.cuh>

namespace kernlet::gemm {

__global__ void clear_factor(float* factor) { *factor = 0; }

/// It writes the scales' padding too, as zeros.
template <class T>
__global__ void quantize_nvfp4(TensorArg x, const float* factor, KernletPackedMatrix to) {
  using Plain = Packing<__nv_fp8_e4m3, false, true>;
  const Index rows = (x.sizes[1] + kScaleTileRows - 1) / kScaleTileRows * kScaleTileRows;
  const Index groups = to.tile_step / Plain::kRecordBytes;
  for (Index i = first_index(); i < rows * groups; i += index_step()) {
    const Coord group = place_at(i, rows, groups);
    const Coord first{0, group.row, 16 * group.column};
    __nv_fp8_e4m3& scale = Plain::scale(to, group);
    scale = {};
    if (first.row >= x.sizes[1] || first.column >= x.sizes[2]) continue;
    choose_scale(scale, largest_from<T>(x, first, 16), *factor);
    const auto code = [&](int k) {
      return nearest_code<Plain>(read<T>(x, {0, first.row, first.column + k}),
                                 static_cast<float>(scale) * *factor);
    };
    for (int k = 0; k < 16; k += 2) {
      *address<unsigned char>(to.codes, {0, first.row, (first.column + k) / 2}) =
          code(k) | code(k + 1) << 4;
    }
  }
}

}  // namespace kernlet::gemm
