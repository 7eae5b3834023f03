// A warp's results on their way out: 16 rows of 128 bytes in shared memory, in TMA's swizzle.
#pragma once

#include <kernlet/gemm/epilogue/fragment.cuh>
#include <kernlet/gemm/epilogue/items.cuh>
#ifndef KERNLET_CPU
#include <kernlet/ptx/matrix.cuh>
#endif

namespace kernlet::gemm {

#if __CUDA_ARCH__ >= 900
constexpr bool kHasStmatrix = true;
#else
constexpr bool kHasStmatrix = false;
#endif

struct alignas(16) StagingTile {
  static constexpr int kRowBytes = 128;

  /// Pieces of 16 bytes trade places within a row, against bank conflicts, as in TMA's swizzle.
  template <class T>
  __device__ T* at(int row, int byte) {
    return reinterpret_cast<T*>(&bytes[row * kRowBytes + (byte ^ (row % 8) << 4)]);
  }

#ifndef KERNLET_CPU
  /// Rounds two neighbouring groups, and puts them in.
  template <class Out>
  __device__ __forceinline__ void put(int group, const Fragment (&fragments)[2], int lane) {
    decltype(round_two(Out{}, {})) pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pairs[i] = round_pair<Out>(fragments, i);
    if constexpr (kHasStmatrix && sizeof(Out) == 2) {
      unsigned words[4];
      memcpy(words, pairs, sizeof words);
      ptx::store_matrices(at<char>(lane % 16, (group + lane / 16) * 16), words);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int column = (group + i / 2) * 8 + lane % 4 * 2;
        *at<decltype(round_two(Out{}, {}))>(lane / 4 + i % 2 * 8, column * sizeof(Out)) = pairs[i];
      }
    }
  }

  /// The same for 16-bit items, with the groups' 16 columns as the rows.
  template <class Out>
  __device__ __forceinline__ void put_transposed(int byte, const Fragment (&fragments)[2],
                                                 int lane) {
    unsigned words[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto pair = round_pair<Out>(fragments, i);
      memcpy(&words[i], &pair, sizeof pair);
    }
    ptx::store_transposed_matrices(at<char>(lane % 8 + lane / 16 * 8, byte + lane / 8 % 2 * 16),
                                   words);
  }
#endif

  unsigned char bytes[kBandRows * kRowBytes];

 private:
  template <class Out>
  __device__ static auto round_pair(const Fragment (&fragments)[2], int i) {
    return round_two(Out{},
                     {fragments[i / 2].items[i % 2 * 2], fragments[i / 2].items[i % 2 * 2 + 1]});
  }
};

}  // namespace kernlet::gemm
