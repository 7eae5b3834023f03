// How wgmma finds a matrix in shared memory.
#pragma once

namespace kernlet::ptx {

/// A k-block of a matrix has 128 bytes of K, in TMA's 128-byte swizzle. If the matrix is MN-major,
/// it is a row of atoms, each of 64 by 64 items.
constexpr int kKBlockBytes = 128;
constexpr int kAtomBytes = 64 * kKBlockBytes;

/// The half of a descriptor that says where a k-block starts.
struct BlockStart {
  __device__ static BlockStart at(unsigned address) {
    constexpr unsigned kNextAtom = kAtomBytes / 16 << 16;
    return {(address & 0x3FFFF) / 16 + kNextAtom};
  }
  __device__ BlockStart plus(unsigned bytes) const { return {bits + bytes / 16}; }

  unsigned bits;
};

/// Describes the block's `slice`-th 32 bytes of K.
template <bool kKMajor>
__device__ inline unsigned long long matrix_descriptor(BlockStart start, int slice) {
  constexpr unsigned long long kSwizzle = 1ULL << 62;
  constexpr unsigned long long kEightRows = 8ULL * kKBlockBytes / 16 << 32;
  return kSwizzle | kEightRows | start.plus(slice * (kKMajor ? 32 : 16 * kKBlockBytes)).bits;
}

template <int kWidth>
struct Width {};

}  // namespace kernlet::ptx
