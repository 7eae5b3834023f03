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
    for (int i = 0; i < 4; ++i)
      pairs[i] = round(Out{}, {quads[i / 2].items[i % 2 * 2], quads[i / 2].items[i % 2 * 2 + 1]});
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

  unsigned char bytes[kBandRows * kRowBytes];

 private:
  __device__ static float2 round(float, float2 v) { return v; }
  __device__ static __half2 round(__half, float2 v) { return __float22half2_rn(v); }
  __device__ static __nv_bfloat162 round(__nv_bfloat16, float2 v) {
    return __float22bfloat162_rn(v);
  }
  __device__ static __nv_fp8x2_e4m3 round(__nv_fp8_e4m3, float2 v) { return __nv_fp8x2_e4m3(v); }
  __device__ static __nv_fp8x2_e5m2 round(__nv_fp8_e5m2, float2 v) { return __nv_fp8x2_e5m2(v); }
};

/// Takes patches to an output of any strides and alignment, with the warp's own stores.
template <class Out>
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
    const Index offsets = reinterpret_cast<Index>(out_.data) |
                          (out_.strides[0] | out_.strides[1] | columns) * Index{sizeof(Out)};
    if (out_.strides[2] == 1 && offsets % 16 == 0) {
      by_lines(first, rows, columns, window.lane);
    } else {
      by_items(first, rows, columns, window.lane);
    }
  }

 private:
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

/// `kBands` bands, `band_step` rows apart, of `kColumns` columns.
template <class Epilogue, int kBands, int kColumns>
class WarpTile {
 public:
  __device__ __forceinline__ WarpTile(const Epilogue& epilogue, const Place& corner, int band_step)
      : operands_(epilogue.operands), window_(epilogue.out, corner, band_step) {
    if (!window_.empty()) parts_.open(operands_, window_);
  }

  /// Each of `sums` gives, from a band and an index, the thread's sums in the order of mma.sync and
  /// wgmma.
  template <class Sink, class... Sums>
  __device__ __forceinline__ void store(Sink&& sink, const Sums&... sums) {
    using Out = typename Epilogue::Out;
    constexpr int kPerPatch = Patch::kRowBytes / sizeof(Out) / 8;
    constexpr int kAhead = 2 * kFetchedGroups;
    if (window_.empty()) return;
#pragma unroll
    for (int index = 0; index < kAhead; index += kFetchedGroups) fetch(index);
    Patch* patch = nullptr;
#pragma unroll
    for (int index = 0; index < kBands * kGroups; index += 2) {
      const int band = index / kGroups;
      const int group = index % kGroups;
      const int inside = group % kPerPatch;
      if (index % kFetchedGroups == 0) fetch(index + kAhead);
      Quad results[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const int at = 4 * (group + i);
        results[i] = parts_.template apply<typename Epilogue::Function>(
            band, group + i,
            Quad{{sums(band, at), sums(band, at + 1), sums(band, at + 2), sums(band, at + 3)}}...);
      }
      if (inside == 0) patch = &sink.begin();
      patch->put<Out>(inside, results, window_.lane);
      if (inside + 2 == kPerPatch || group + 2 == kGroups)
        sink.end(window_, band * window_.band_step, 8 * (group - inside), 8 * (inside + 2));
    }
  }

 private:
  static constexpr int kGroups = kColumns / 8;
  static_assert(kColumns % (8 * kFetchedGroups) == 0);

  __device__ __forceinline__ void fetch(int index) {
    if (index < kBands * kGroups)
      parts_.fetch(operands_, window_, index / kGroups, index % kGroups);
  }

  const TensorArg* operands_;
  Window window_;
  Parts<typename Epilogue::Roles, kBands, kGroups> parts_;
};

}  // namespace kernlet::gemm
