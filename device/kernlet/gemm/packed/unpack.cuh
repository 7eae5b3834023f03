// Expands 4-bit matrices to floats.
#pragma once

#include <kernlet/gemm/packed/layout.cuh>
#include <kernlet/gemm/runs.cuh>

namespace kernlet::gemm {

/// The run that starts at `first`, with zeros outside the matrix. With `kShuffles` the nibbles go
/// to the places that column_of_nibble() gives.
template <class Packing, bool kShuffles>
__device__ __forceinline__ Items<float, kPackedRun> unpack_run(const KernletPackedMatrix& from,
                                                               const Coord& first) {
  Items<float, kPackedRun> run = {};
  const Index inside = first.row < from.codes.sizes[1] ? from.columns - first.column : 0;
  if (inside <= 0) return run;
  const auto* bytes =
      address<const unsigned char>(from.codes, {first.batch, first.row, first.column / 2});
  Words<16> codes = {};
  if (inside >= kPackedRun && reinterpret_cast<Index>(bytes) % 16 == 0) {
    codes = *reinterpret_cast<const Words<16>*>(bytes);
  } else {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (!Packing::kIsPlain || 2 * i < inside)
        codes.words[i / 4] |= unsigned{bytes[i]} << i % 4 * 8;
    }
  }

  // A run has at most two groups.
  float scales[2];
  int zero_points[2] = {Packing::kUsualZeroPoint, Packing::kUsualZeroPoint};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Coord group{first.batch, first.row, (first.column + 16 * half) >> from.log_group};
    const auto scale = static_cast<float>(Packing::scale(from, group));
    scales[half] = Packing::kIsPlain ? fabsf(scale) : scale * factor_of(from, first.batch);
    if (Packing::kHasZeroPoints) zero_points[half] = Packing::zero_point(from, group);
  }
#pragma unroll
  for (int i = 0; i < kPackedRun; ++i) {
    const int column = Packing::kIsPlain ? i : column_of_nibble(i);
    const int code = codes.words[i / 8] >> i % 8 * 4 & 15;
    const float value = Packing::kIsFloat ? from_e2m1(code) : code - zero_points[column / 16];
    run.items[kShuffles ? column_of_nibble(i) : i] =
        column < inside ? value * scales[column / 16] : 0;
  }
  return run;
}

/// `to` is best dense along its columns, and is filled with zeros past the end of `from`.
template <class Packing, bool kShuffles, class To>
__global__ void __launch_bounds__(256) unpack(KernletPackedMatrix from, TensorArg to) {
  const Index runs = (to.sizes[2] + kPackedRun - 1) / kPackedRun;
  for (Index index = first_index(); index < to.sizes[0] * to.sizes[1] * runs;
       index += index_step()) {
    Coord place = place_at(index, to.sizes[1], runs);
    place.column *= kPackedRun;
    const auto pieces = bits_as<Items<Items<float, kRun>, kPackedRun / kRun>>(
        unpack_run<Packing, kShuffles>(from, place));
    const int* order = order_of(from, place.batch);
#pragma unroll
    for (const Items<float, kRun>& piece : pieces.items) {
      if (!order) write_run<To>(to, place, piece);
#pragma unroll
      for (int i = 0; i < kRun && order; ++i) {
        const Index stored = place.column + i;
        const Index column = stored < from.columns ? static_cast<unsigned>(order[stored]) : stored;
        if (column < to.sizes[2]) *address<To>(to, {place.batch, place.row, column}) = To(piece[i]);
      }
      place.column += kRun;
    }
  }
}

}  // namespace kernlet::gemm
