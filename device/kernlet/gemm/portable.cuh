// A GEMM with no barrier and no special instruction, so it runs on any GPU and on the CPU.
#pragma once

#include <kernlet/gemm/epilogue/zero_rows.cuh>
#include <kernlet/gemm/scheduler/groups.cuh>

namespace kernlet::gemm {

/// A thread's 4 by 4 items, which are 16 rows and 16 columns apart.
template <class A, class B, bool kIsScaled>
class PortableMainloop {
 public:
  /// Past `rows` or the last column it repeats the first row or column.
  __device__ PortableMainloop(const KernletMatrix& a, const KernletMatrix& b, const Coord& first,
                              Index rows)
      : a_(a), b_(b), batch_(first.batch) {
    for (int i = 0; i < 4; ++i) {
      const Index row = first.row + 16 * i;
      const Index column = first.column + 16 * i;
      rows_[i] = source_row(a, row < rows ? row : first.row);
      columns_[i] = column < b.values.sizes[1] ? column : first.column;
    }
  }

  __device__ __forceinline__ void run(Index begin, Index end) {
    if (a_.values.sizes[1] == 0) return;
    if constexpr (kIsScaled) {
      const Index depth = Index{1} << min(a_.scales.log_columns, b_.scales.log_columns);
      for (Index k = begin; k < end; k += depth) add_scaled(k, min(k + depth, end));
    } else {
      add(sums_, begin, end);
    }
  }

  __device__ float operator()(int i, int j) const { return rows_[i] < 0 ? 0 : sums_[i][j]; }

 private:
  __device__ Coord in_a(int i, Index k) const { return {batch_, max(rows_[i], Index{0}), k}; }
  __device__ Coord in_b(int i, Index k) const { return {batch_, columns_[i], k}; }

  __device__ __forceinline__ void add(float (&sums)[4][4], Index begin, Index end) const {
    const A* from_a[4];
    const B* from_b[4];
    for (int i = 0; i < 4; ++i) {
      from_a[i] = address<const A>(a_.values, in_a(i, 0));
      from_b[i] = address<const B>(b_.values, in_b(i, 0));
    }
    for (Index k = begin; k < end; ++k) {
      float x[4];
      float y[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        x[i] = static_cast<float>(from_a[i][k * a_.values.strides[2]]);
        y[i] = static_cast<float>(from_b[i][k * b_.values.strides[2]]);
      }
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += x[i / 4] * y[i % 4];
    }
  }

  /// For a part of K in which neither matrix's scales change.
  __device__ __forceinline__ void add_scaled(Index begin, Index end) {
    float part[4][4] = {};
    add(part, begin, end);
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      sums_[i / 4][i % 4] += part[i / 4][i % 4] * scale_at(a_.scales, in_a(i / 4, begin)) *
                             scale_at(b_.scales, in_b(i % 4, begin));
    }
  }

  const KernletMatrix& a_;
  const KernletMatrix& b_;
  Index batch_, rows_[4], columns_[4];
  float sums_[4][4] = {};
};

/// A block of 16 by 16 threads takes 64 by 64 items at a time. Each group of rows may end in a tile
/// that is not full, and so may need one more.
template <class A, class B, KernletGrouping kGrouping, bool kIsScaled, class Fused>
__global__ void __launch_bounds__(256)
    KERNLET_KERNEL_NAME(const __grid_constant__ KernletMatrix a,
                        const __grid_constant__ KernletMatrix b,
                        const __grid_constant__ KernletGroups groups, Fused fused) {
  constexpr bool kGroupsRows = kGrouping == KernletGrouping::kRows;
  const Index columns = fused.out.sizes[2];
  const Index down = (fused.out.sizes[1] + 63) / 64 + (kGroupsRows ? groups.ends.size - 1 : 0);
  const Index across = (columns + 63) / 64;
  for (Index tile = blockIdx.x; tile < fused.out.sizes[0] * down * across; tile += gridDim.x) {
    Coord first{tile / (down * across), tile / across % down * 64, tile % across * 64};
    Index rows = fused.out.sizes[1];
    Index begin = 0;
    Index end = a.values.sizes[2];
    if constexpr (kGroupsRows) {
      Index padded = 0;
      Index before = 0;
      const GroupRows group = find_group(groups, [&](const GroupRows& some) {
        before = padded;
        padded += (some.end - some.begin + 63) / 64 * 64;
        return first.row < padded;
      });
      first = {group.group, group.begin + first.row - before, first.column};
      rows = group.end;
    } else if constexpr (kGrouping == KernletGrouping::kDepth) {
      const GroupRows group = rows_of_group(groups, first.batch);
      begin = group.begin;
      end = group.end;
    }
    first = {first.batch, first.row + threadIdx.x / 16, first.column + threadIdx.x % 16};
    if (first.row >= rows || first.column >= columns) continue;
    PortableMainloop<A, B, kIsScaled> mainloop(a, b, first, rows);
    mainloop.run(begin, end);
#pragma unroll 1
    for (int i = 0; i < 16 && first.row + i / 4 * 16 < rows; ++i)
      fused.apply_and_store({first.batch, first.row + i / 4 * 16, first.column + i % 4 * 16},
                            mainloop(i / 4, i % 4));
  }
  if constexpr (kGroupsRows)
    ZeroRows{last_end(groups), Index{blockIdx.x} * 8 + threadIdx.x / 32, Index{gridDim.x} * 8}.of(
        fused);
}

}  // namespace kernlet::gemm
