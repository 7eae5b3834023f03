// An epilogue's operands, in the order in which matrix instructions leave their sums.
//
// A warp's tile is some bands of 16 rows, each cut into groups of 8 columns. Of each group a thread
// has two neighbouring columns, in two rows that are 8 apart.
#pragma once

#include <kernlet/gemm/epilogue.cuh>

namespace kernlet::gemm {

constexpr int kBandRows = 16;
/// An operand with a value for each item is fetched this many groups at a time.
constexpr int kFetchedGroups = 4;

/// A thread's share of a group: the upper row's two items, then the lower's.
struct Quad {
  float items[4];
};

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T items[2];
};

/// What holds a pair in the fewest registers.
template <class T, int kSize = sizeof(T)>
struct Packed {
  using Type = Pair<T>;
};
template <class T>
struct Packed<T, 1> {
  using Type = unsigned short;
};
template <class T>
struct Packed<T, 2> {
  using Type = unsigned;
};

/// Where a warp's tile lies. Nothing is read outside `rows` and `columns`, which count from it.
struct Window {
  __device__ Window(const TensorArg& out, const Place& first, int step)
      : corner(first),
        band_step(step),
        rows(static_cast<int>(min(out.sizes[1] - first.row, Index{1024}))),
        columns(static_cast<int>(min(out.sizes[2] - first.column, Index{1024}))),
        lane(threadIdx.x % 32) {}

  __device__ void limit(int most_rows, int most_columns) {
    rows = min(rows, most_rows);
    columns = min(columns, most_columns);
  }

  __device__ bool empty() const { return rows <= 0 || columns <= 0; }

  /// The thread's upper or lower row of a band, or the last row if that is outside.
  __device__ Place row_of(int band, int half) const {
    return {corner.batch, corner.row + min(band * band_step + half * 8 + lane / 4, rows - 1),
            corner.column};
  }

  Place corner;
  int band_step, rows, columns, lane;
};

/// What a thread holds of one operand. `open` reads what is small, and may come long before the
/// sums are ready. Every index must be known at compile time, once loops are unrolled. With
/// `kSwapped`, the tile's rows are the caller's columns.
template <class Role, int kBands, int kGroups, bool kSwapped>
struct Part {
  __device__ void open(const TensorArg& operand, const Window&) { value = operand.value; }
  __device__ void fetch(const TensorArg&, const Window&, int, int) {}
  __device__ Quad get(int, int) const { return {{value, value, value, value}}; }
  float value;
};

template <class T, int kBands, int kGroups, bool kSwapped>
struct Part<PerRow<T>, kBands, kGroups, kSwapped> {
  __device__ void open(const TensorArg& operand, const Window& window) {
#pragma unroll
    for (int i = 0; i < 2 * kBands; ++i)
      items[i] = *address<const T>(operand, window.row_of(i / 2, i % 2));
  }
  __device__ void fetch(const TensorArg&, const Window&, int, int) {}
  __device__ Quad get(int band, int) const {
    const auto upper = static_cast<float>(items[2 * band]);
    const auto lower = static_cast<float>(items[2 * band + 1]);
    return {{upper, upper, lower, lower}};
  }
  T items[2 * kBands];
};

/// Each lane keeps two of every 64 columns, and hands them to those that need them.
template <class T, int kBands, int kGroups, bool kSwapped>
struct Part<PerColumn<T>, kBands, kGroups, kSwapped> {
  __device__ void open(const TensorArg& operand, const Window& window) {
#pragma unroll
    for (int i = 0; i < 2 * kPairs; ++i) {
      const int column = min(i / 2 * 64 + 2 * window.lane + i % 2, window.columns - 1);
      pairs[i / 2].items[i % 2] =
          *address<const T>(operand, {window.corner.batch, 0, window.corner.column + column});
    }
  }
  __device__ void fetch(const TensorArg&, const Window&, int, int) {}
  __device__ Quad get(int, int group) const {
    Pair<T> pair = pairs[group / 8];
    unsigned words[(sizeof pair + 3) / 4] = {};
    memcpy(words, &pair, sizeof pair);
#pragma unroll
    for (unsigned& word : words) word = __shfl_sync(~0U, word, group % 8 * 4 + threadIdx.x % 4);
    memcpy(static_cast<void*>(&pair), words, sizeof pair);
    const auto left = static_cast<float>(pair.items[0]);
    const auto right = static_cast<float>(pair.items[1]);
    return {{left, right, left, right}};
  }

  static constexpr int kPairs = (kGroups + 7) / 8;
  Pair<T> pairs[kPairs];
};

/// Items are read in pairs along the axis that is likely to be dense. A pair stays packed until
/// `get`: to unpack it is to wait for it, and doubles its registers.
template <class T, int kBands, int kGroups, bool kSwapped>
struct Part<PerItem<T>, kBands, kGroups, kSwapped> {
  /// A pair is then two rows of one column, and the warp transposes them. Only 16-bit items have an
  /// instruction for that, so a swapped tile reads the others singly.
  static constexpr bool kTurned = kSwapped && sizeof(T) == 2;
  static constexpr int kAlong = kTurned ? 1 : 2;
  using Bits = typename Packed<T>::Type;

  __device__ void open(const TensorArg& operand, const Window& window) {
    const Index offsets = reinterpret_cast<Index>(operand.data) |
                          (operand.strides[0] | operand.strides[3 - kAlong]) * Index{sizeof(T)};
    paired = kTurned == kSwapped && operand.strides[kAlong] == 1 && offsets % sizeof(Bits) == 0 &&
             (kTurned ? window.rows : window.columns) % 2 == 0;
  }

  __device__ void fetch(const TensorArg& operand, const Window& window, int band, int first) {
    const int lane = window.lane;
    const T* corner = address<const T>(operand, window.corner);
    const int top = band * window.band_step + (kTurned ? lane % 4 * 2 : lane / 4);
    const int left = 8 * first + (kTurned ? lane / 4 : lane % 4 * 2);
    Bits* next = &pairs[2 * (band * kGroups + first)];
    if (paired) {
#pragma unroll
      for (int i = 0; i < 2 * kFetchedGroups; ++i) {
        const int row = min(top + i % 2 * 8, window.rows - 1 - kTurned);
        const int column = min(left + i / 2 * 8, window.columns - 2 + kTurned);
        next[i] =
            *reinterpret_cast<const Bits*>(kTurned ? corner + column * operand.strides[2] + row
                                                   : corner + row * operand.strides[1] + column);
      }
    } else {
#pragma unroll
      for (int i = 0; i < 2 * kFetchedGroups; ++i) {
        Pair<T> pair;
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          const int row = min(top + i % 2 * 8 + (kTurned ? j : 0), window.rows - 1);
          const int column = min(left + i / 2 * 8 + (kTurned ? 0 : j), window.columns - 1);
          pair.items[j] = corner[row * operand.strides[1] + column * operand.strides[2]];
        }
        memcpy(static_cast<void*>(&next[i]), &pair, sizeof pair);
      }
    }
  }

  __device__ Quad get(int band, int group) const {
    Quad quad;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Bits bits = pairs[2 * (band * kGroups + group) + half];
      if constexpr (kTurned)
        asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(bits));
      Pair<T> pair;
      memcpy(static_cast<void*>(&pair), &bits, sizeof pair);
      quad.items[2 * half] = static_cast<float>(pair.items[0]);
      quad.items[2 * half + 1] = static_cast<float>(pair.items[1]);
    }
    return quad;
  }

  bool paired;
  /// Only those between `fetch` and `get` take registers.
  Bits pairs[2 * kBands * kGroups];
};

template <class Roles, int kBands, int kGroups, bool kSwapped>
struct Parts {
  __device__ void open(const TensorArg*, const Window&) {}
  __device__ void fetch(const TensorArg*, const Window&, int, int) {}
  template <class Function, class... Quads>
  __device__ __forceinline__ Quad apply(int, int, const Quads&... quads) const {
    Quad result;
#pragma unroll
    for (int i = 0; i < 4; ++i) result.items[i] = Function::apply(quads.items[i]...);
    return result;
  }
};

template <class Role, class... Roles, int kBands, int kGroups, bool kSwapped>
struct Parts<RoleList<Role, Roles...>, kBands, kGroups, kSwapped> {
  __device__ __forceinline__ void open(const TensorArg* operands, const Window& window) {
    first.open(*operands, window);
    rest.open(operands + 1, window);
  }
  __device__ __forceinline__ void fetch(const TensorArg* operands, const Window& window, int band,
                                        int group) {
    first.fetch(*operands, window, band, group);
    rest.fetch(operands + 1, window, band, group);
  }
  template <class Function, class... Quads>
  __device__ __forceinline__ Quad apply(int band, int group, const Quads&... quads) const {
    return rest.template apply<Function>(band, group, quads..., first.get(band, group));
  }

  Part<Role, kBands, kGroups, kSwapped> first;
  Parts<RoleList<Roles...>, kBands, kGroups, kSwapped> rest;
};

}  // namespace kernlet::gemm
