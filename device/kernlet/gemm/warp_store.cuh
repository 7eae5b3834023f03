// The epilogue of a tensor-core kernel. Each warp works alone, on patches of 16 rows by 32 columns.
//
// Matrix instructions leave a thread two neighbouring columns at a time. A patch passes through
// shared memory, after which each thread has eight columns of two rows, and so reads operands and
// writes results 16 bytes at a time.
#pragma once

#include <kernlet/gemm/epilogue.cuh>

namespace kernlet::gemm {

constexpr int kPatchRows = 16;
constexpr int kPatchColumns = 32;

struct alignas(16) Patch {
  /// Groups of four columns trade places within a row, so that no access has a bank conflict.
  __device__ float* at(int row, int column) {
    return &items[row * kPatchColumns + (column ^ ((row & 3) << 3 | (row & 1) << 2))];
  }

  float items[kPatchRows * kPatchColumns];
};

/// Eight items, kept as words so that nothing waits for a load until they are used.
template <class T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Eight {
  __device__ float operator[](int i) const {
    T item;
    memcpy(static_cast<void*>(&item), reinterpret_cast<const char*>(words) + i * sizeof(T),
           sizeof(T));
    return static_cast<float>(item);
  }

  __device__ static bool aligned(const void* pointer) {
    return reinterpret_cast<unsigned long long>(pointer) % alignof(Eight) == 0;
  }

  /// Past the last column it repeats that one.
  __device__ static Eight load(const TensorArg& tensor, const Place& place, Index columns) {
    const T* first = address<const T>(tensor, place);
    const Index left = columns - place.column;
    if (left >= 8 && tensor.strides[2] == 1 && aligned(first))
      return *reinterpret_cast<const Eight*>(first);
    T items[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) items[i] = first[(i < left ? i : left - 1) * tensor.strides[2]];
    Eight result;
    memcpy(result.words, items, sizeof items);
    return result;
  }

  __device__ static Eight round(const float (&values)[8]) {
    Eight result;
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      const auto pair = round_pair(T{}, {values[i], values[i + 1]});
      memcpy(reinterpret_cast<char*>(result.words) + i * sizeof(T), &pair, sizeof pair);
    }
    return result;
  }

  unsigned words[2 * sizeof(T)];

 private:
  __device__ static float2 round_pair(float, float2 v) { return v; }
  __device__ static __half2 round_pair(__half, float2 v) { return __float22half2_rn(v); }
  __device__ static __nv_bfloat162 round_pair(__nv_bfloat16, float2 v) {
    return __float22bfloat162_rn(v);
  }
  __device__ static __nv_fp8x2_e4m3 round_pair(__nv_fp8_e4m3, float2 v) {
    return __nv_fp8x2_e4m3(v);
  }
  __device__ static __nv_fp8x2_e5m2 round_pair(__nv_fp8_e5m2, float2 v) {
    return __nv_fp8x2_e5m2(v);
  }
};

/// A thread's two rows of a patch. They are moved inside the output, so all can be read.
struct Share {
  Place rows[2];
  Index columns;
};

/// What a thread needs of one operand for one patch.
template <class Role>
struct Part {
  __device__ void load(const TensorArg& operand, const Share&) { value = operand.value; }
  __device__ float get(int, int) const { return value; }
  float value;
};

template <class T>
struct Part<PerRow<T>> {
  __device__ void load(const TensorArg& operand, const Share& share) {
    for (int half = 0; half < 2; ++half)
      items[half] = *address<const T>(operand, {share.rows[half].batch, share.rows[half].row, 0});
  }
  __device__ float get(int half, int) const { return static_cast<float>(items[half]); }
  T items[2];
};

template <class T>
struct Part<PerColumn<T>> {
  __device__ void load(const TensorArg& operand, const Share& share) {
    items = Eight<T>::load(operand, {0, 0, share.rows[0].column}, share.columns);
  }
  __device__ float get(int, int i) const { return items[i]; }
  Eight<T> items;
};

template <class T>
struct Part<PerItem<T>> {
  __device__ void load(const TensorArg& operand, const Share& share) {
    items[0] = Eight<T>::load(operand, share.rows[0], share.columns);
    items[1] = Eight<T>::load(operand, share.rows[1], share.columns);
  }
  __device__ float get(int half, int i) const { return items[half][i]; }
  Eight<T> items[2];
};

template <class Roles>
struct Parts {
  __device__ void load(const TensorArg*, const Share&) {}
  template <class Function, class... Values>
  __device__ float apply(int, int, Values... values) const {
    return Function::apply(values...);
  }
};

template <class Role, class... Roles>
struct Parts<RoleList<Role, Roles...>> {
  __device__ void load(const TensorArg* operands, const Share& share) {
    first.load(*operands, share);
    rest.load(operands + 1, share);
  }
  template <class Function, class... Values>
  __device__ float apply(int half, int i, Values... values) const {
    return rest.template apply<Function>(half, i, values..., first.get(half, i));
  }

  Part<Role> first;
  Parts<RoleList<Roles...>> rest;
};

/// For an output that is misaligned or column-major: neighbouring lanes write neighbouring items.
template <class Out>
__device__ inline void store_singly(const TensorArg& out, const Place& corner, Patch& patch,
                                    int lane) {
  const bool by_rows = out.strides[2] == 1;
  const int column = by_rows ? lane : lane / kPatchRows;
  const int row = by_rows ? 0 : lane % kPatchRows;
  const int down = by_rows ? 1 : 0;
  const int across = by_rows ? 0 : 2;
  const int rows = static_cast<int>(min(out.sizes[1] - corner.row, Index{kPatchRows}));
  const int columns = static_cast<int>(min(out.sizes[2] - corner.column, Index{kPatchColumns}));
  Out* target = address<Out>(out, {corner.batch, corner.row + row, corner.column + column});
  const Index step = down * out.strides[1] + across * out.strides[2];
  float values[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) values[i] = *patch.at(row + i * down, column + i * across);
#pragma unroll
  for (int i = 0; i < 16; ++i, target += step) {
    if (row + i * down < rows && column + i * across < columns) *target = Out(values[i]);
  }
}

/// Finishes `kBands` bands of 16 rows, `band_step` rows apart, each of `kAcross` patches.
/// `accumulator(band, i)` is the thread's i-th value of a band, in the order of mma.sync and wgmma.
/// The loop is not unrolled, so that a long epilogue is compiled once.
template <int kBands, int kAcross, class Epilogue, class Accumulator>
__device__ __forceinline__ void store_warp_tile(const Epilogue& epilogue, const Place& origin,
                                                int band_step, Patch& patch,
                                                const Accumulator& accumulator) {
  using Out = typename Epilogue::Out;
  const TensorArg& out = epilogue.out;
  const Index rows = out.sizes[1];
  const Index columns = out.sizes[2];
  if (origin.row >= rows || origin.column >= columns) return;
  const int lane = threadIdx.x % 32;
  const int row = lane / 4;
  const int column = lane % 4 * 8;
  const bool aligned = out.strides[2] == 1 && Eight<Out>::aligned(out.data) &&
                       (out.strides[0] | out.strides[1]) * sizeof(Out) % alignof(Eight<Out>) == 0;

  const auto corner_of = [&](int index) -> Place {
    return {origin.batch, origin.row + index / kAcross * band_step,
            origin.column + index % kAcross * kPatchColumns};
  };
  Parts<typename Epilogue::Roles> next;
  const auto load = [&](const Place& corner) {
    const Index first = min(corner.column + column, columns - 1);
    next.load(epilogue.operands, {{{corner.batch, min(corner.row + row, rows - 1), first},
                                   {corner.batch, min(corner.row + row + 8, rows - 1), first}},
                                  columns});
  };
  load(origin);

#pragma unroll 1
  for (int index = 0; index < kBands * kAcross; ++index) {
    const auto parts = next;
    if (index + 1 < kBands * kAcross) load(corner_of(index + 1));
    const Place corner = corner_of(index);
    if (corner.row >= rows || corner.column >= columns) continue;

    __syncwarp();
#pragma unroll
    for (int known = 0; known < kBands * kAcross; ++known) {
      if (known != index) continue;
#pragma unroll
      for (int pair = 0; pair < 8; ++pair) {
        const int i = known % kAcross * 16 + 2 * pair;
        // As an instruction, so that the branches are not merged into indexing of the registers.
        asm volatile(
            "st.shared.v2.f32 [%0], {%1, %2};" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(
                patch.at(row + pair % 2 * 8, pair / 2 * 8 + lane % 4 * 2)))),
            "f"(accumulator(known / kAcross, i)), "f"(accumulator(known / kAcross, i + 1))
            : "memory");
      }
    }
    __syncwarp();

    float values[2][8];
#pragma unroll
    for (int quad = 0; quad < 4; ++quad) {
      const float4 four =
          *reinterpret_cast<float4*>(patch.at(row + quad / 2 * 8, column + quad % 2 * 4));
      memcpy(&values[quad / 2][quad % 2 * 4], &four, sizeof four);
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      float& value = values[i / 8][i % 8];
      value = parts.template apply<typename Epilogue::Function>(i / 8, i % 8, value);
    }

    if (aligned && (columns % 8 == 0 || corner.column + kPatchColumns <= columns)) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const Place place{corner.batch, corner.row + row + 8 * half, corner.column + column};
        if (place.row < rows && place.column < columns)
          *reinterpret_cast<Eight<Out>*>(address<Out>(out, place)) =
              Eight<Out>::round(values[half]);
      }
    } else {
#pragma unroll
      for (int quad = 0; quad < 4; ++quad) {
        const float* four = &values[quad / 2][quad % 2 * 4];
        *reinterpret_cast<float4*>(patch.at(row + quad / 2 * 8, column + quad % 2 * 4)) = {
            four[0], four[1], four[2], four[3]};
      }
      __syncwarp();
      store_singly<Out>(out, corner, patch, lane);
    }
  }
}

}  // namespace kernlet::gemm
