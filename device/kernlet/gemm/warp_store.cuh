// The epilogue of a tensor-core kernel. Each warp works alone.
//
// Results are computed where the sums lie, rounded, and gathered in shared memory, in patches of 16
// rows by 128 bytes. From there they leave as whole cache lines. It is all straight-line code: a
// scheduler has only a warp or two here, and nothing to hide a branch behind.
#pragma once

#include <kernlet/gemm/warp_operands.cuh>

namespace kernlet::gemm {

#if __CUDA_ARCH__ >= 900
constexpr bool kHasStmatrix = true;
#else
constexpr bool kHasStmatrix = false;
#endif

struct alignas(16) Patch {
  static constexpr int kRowBytes = 128;

  /// Pieces of 16 bytes trade places within a row, against bank conflicts, as in TMA's swizzle.
  template <class T>
  __device__ T* at(int row, int byte) {
    return reinterpret_cast<T*>(&bytes[row * kRowBytes + (byte ^ (row % 8) << 4)]);
  }

  /// Rounds two neighbouring groups, and puts them in.
  template <class Out>
  __device__ __forceinline__ void put(int group, const Quad (&quads)[2], int lane) {
    decltype(round(Out{}, {})) pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pairs[i] = round_pair<Out>(quads, i);
    if constexpr (kHasStmatrix && sizeof(Out) == 2) {
      unsigned words[4];
      memcpy(words, pairs, sizeof words);
      const auto target = __cvta_generic_to_shared(at<char>(lane % 16, (group + lane / 16) * 16));
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       static_cast<unsigned>(target)),
                   "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                   : "memory");
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int column = (group + i / 2) * 8 + lane % 4 * 2;
        *at<decltype(round(Out{}, {}))>(lane / 4 + i % 2 * 8, column * sizeof(Out)) = pairs[i];
      }
    }
  }

  /// The same for 16-bit items, with the groups' 16 columns as the rows.
  template <class Out>
  __device__ __forceinline__ void put_transposed(int byte, const Quad (&quads)[2], int lane) {
    unsigned words[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto pair = round_pair<Out>(quads, i);
      memcpy(&words[i], &pair, sizeof pair);
    }
    const auto target =
        __cvta_generic_to_shared(at<char>(lane % 8 + lane / 16 * 8, byte + lane / 8 % 2 * 16));
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     static_cast<unsigned>(target)),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  }

  unsigned char bytes[kBandRows * kRowBytes];

 private:
  __device__ static float2 round(float, float2 v) { return v; }
  __device__ static __half2 round(__half, float2 v) { return __float22half2_rn(v); }
  __device__ static __nv_bfloat162 round(__nv_bfloat16, float2 v) {
    return __float22bfloat162_rn(v);
  }
  __device__ static __nv_fp8x2_e4m3 round(__nv_fp8_e4m3, float2 v) { return __nv_fp8x2_e4m3(v); }
  __device__ static __nv_fp8x2_e5m2 round(__nv_fp8_e5m2, float2 v) { return __nv_fp8x2_e5m2(v); }

  template <class Out>
  __device__ static auto round_pair(const Quad (&quads)[2], int i) {
    return round(Out{}, {quads[i / 2].items[i % 2 * 2], quads[i / 2].items[i % 2 * 2 + 1]});
  }
};

/// Takes patches to an output of any strides and alignment, with the warp's own stores. It is
/// fast for a row-major one, or with `kColumnMajor` for the other kind.
template <class Out, bool kColumnMajor = false>
class ThreadSink {
 public:
  __device__ ThreadSink(const TensorArg& out, Patch& patch) : out_(out), patch_(patch) {}

  __device__ Patch& begin() {
    __syncwarp();
    return patch_;
  }

  /// The patch holds `width` columns, and lies at `top` and `left` in the window.
  __device__ __forceinline__ void end(const Window& window, int top, int left, int width) {
    __syncwarp();
    const int rows = window.rows - top;
    const int columns = min(window.columns - left, width);
    Out* first = address<Out>(out_, window.corner) + top * out_.strides[1] + left * out_.strides[2];
    if (!kColumnMajor && is_aligned(2, columns, 16)) {
      by_lines(first, rows, columns, window.lane);
    } else if (kColumnMajor && is_aligned(1, rows, 8)) {
      by_columns(first, rows, columns, window.lane);
    } else {
      by_items(first, rows, columns, window.lane);
    }
  }

 private:
  static_assert(!kColumnMajor || sizeof(Out) == 2);

  /// Whether runs of `count` items along `axis` are dense, and start and end on multiples of
  /// `bytes`.
  __device__ __forceinline__ bool is_aligned(int axis, int count, int bytes) const {
    const Index offsets = reinterpret_cast<Index>(out_.data) |
                          (out_.strides[0] | out_.strides[3 - axis] | count) * Index{sizeof(Out)};
    return out_.strides[axis] == 1 && offsets % bytes == 0;
  }

  /// For 16-bit items. A transposing read gives a lane two rows of one column from each matrix. One
  /// matrix is made of rows 0, 1, 4, 5 and so on, and the next of the rest, so a lane gets four in
  /// a run.
  __device__ __forceinline__ void by_columns(Out* first, int rows, int columns, int lane) const {
    const int row = lane % 8 / 2 * 4 + lane % 2 + lane / 8 % 2 * 2;
    uint2 pieces[8];
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      const auto source = __cvta_generic_to_shared(patch_.at<char>(row, (i + lane / 16) * 16));
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(pieces[i].x), "=r"(pieces[i].y), "=r"(pieces[i + 1].x),
                     "=r"(pieces[i + 1].y)
                   : "r"(static_cast<unsigned>(source))
                   : "memory");
    }
    Out* target = first + lane % 4 * 4 + lane / 4 * out_.strides[2];
#pragma unroll
    for (int i = 0; i < 8; ++i, target += 8 * out_.strides[2]) {
      if (lane % 4 * 4 < rows && lane / 4 + 8 * i < columns)
        *reinterpret_cast<uint2*>(target) = pieces[i];
    }
  }

  __device__ __forceinline__ void by_lines(Out* first, int rows, int columns, int lane) const {
    const int column = lane % 8 * (16 / sizeof(Out));
    uint4 pieces[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pieces[i] = *patch_.at<uint4>(lane / 8 + 4 * i, lane % 8 * 16);
    Out* target = first + lane / 8 * out_.strides[1] + column;
#pragma unroll
    for (int i = 0; i < 4; ++i, target += 4 * out_.strides[1]) {
      if (lane / 8 + 4 * i < rows && column < columns)
        *reinterpret_cast<uint4*>(target) = pieces[i];
    }
  }

  /// Neighbouring lanes write neighbouring items, in either layout.
  __device__ __forceinline__ void by_items(Out* first, int rows, int columns, int lane) const {
    constexpr unsigned kColumns = Patch::kRowBytes / sizeof(Out);
    const bool by_rows = out_.strides[2] == 1;
#pragma unroll 4
    for (unsigned done = 0; done < kBandRows * kColumns; done += 32) {
      const unsigned i = done + lane;
      const int row = by_rows ? i / kColumns : i % kBandRows;
      const int column = by_rows ? i % kColumns : i / kBandRows;
      const Out item = *patch_.at<Out>(row, column * sizeof(Out));
      Out* target = first + row * out_.strides[1] + column * out_.strides[2];
      if (row < rows && column < columns) *target = item;
    }
  }

  const TensorArg& out_;
  Patch& patch_;
};

/// `kBands` bands, `band_step` rows apart, of `kColumns` columns. `kSwapped` is for a transposed
/// product. Its windows are likely to have fewer, so it spends a branch on each patch, and a warp
/// meets its sink even if it has no rows.
template <class Epilogue, int kBands, int kColumns, bool kSwapped = false>
class WarpTile {
 public:
  __device__ __forceinline__ WarpTile(const Epilogue& epilogue, const Place& corner, int band_step)
      : WarpTile(epilogue, Window(epilogue.out, corner, band_step)) {}

  __device__ __forceinline__ WarpTile(const Epilogue& epilogue, const Window& window)
      : operands_(epilogue.operands), window_(window) {
    if (!idle()) parts_.open(operands_, window_);
  }

  /// Each of `sums` gives, from a band and an index, the thread's sums in the order of mma.sync and
  /// wgmma.
  template <class Sink, class... Sums>
  __device__ __forceinline__ void store(Sink&& sink, const Sums&... sums) {
    using Out = typename Epilogue::Out;
    constexpr int kPerPatch = Patch::kRowBytes / sizeof(Out) / 8;
    constexpr int kAhead = 2 * kFetchedGroups;
    if (idle()) return;
#pragma unroll
    for (int index = 0; index < kAhead; index += kFetchedGroups) fetch(index);
    decltype(&sink.begin()) patch = nullptr;
#pragma unroll
    for (int index = 0; index < kBands * kGroups; index += 2) {
      const int band = index / kGroups;
      const int group = index % kGroups;
      const int inside = group % kPerPatch;
      if (index % kFetchedGroups == 0) fetch(index + kAhead);
      if (kSwapped && 8 * (group - inside) >= window_.columns) continue;
      Quad results[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const int at = 4 * (group + i);
        results[i] = parts_.template apply<typename Epilogue::Function>(
            band, group + i,
            Quad{{sums(band, at), sums(band, at + 1), sums(band, at + 2), sums(band, at + 3)}}...);
      }
      if (inside == 0) patch = &sink.begin();
      patch->template put<Out>(inside, results, window_.lane);
      if (inside + 2 == kPerPatch || group + 2 == kGroups)
        sink.end(window_, band * window_.band_step, 8 * (group - inside), 8 * (inside + 2));
    }
  }

 private:
  static constexpr int kGroups = kColumns / 8;
  static_assert(kColumns % (8 * kFetchedGroups) == 0);

  __device__ bool idle() const { return kSwapped ? window_.columns <= 0 : window_.empty(); }

  __device__ __forceinline__ void fetch(int index) {
    if (index < kBands * kGroups)
      parts_.fetch(operands_, window_, index / kGroups, index % kGroups);
  }

  const TensorArg* operands_;
  Window window_;
  Parts<typename Epilogue::Roles, kBands, kGroups, kSwapped> parts_;
};

}  // namespace kernlet::gemm
