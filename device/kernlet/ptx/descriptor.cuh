// How wgmma finds a matrix in shared memory.
#pragma once

namespace kernlet::ptx {

/// A k-block of a matrix has 128 bytes of K, in TMA's 128-byte swizzle. If the matrix is MN-major,
/// it is a row of atoms, each of 64 by 64 items.
constexpr int kKBlockBytes = 128;
constexpr int kAtomBytes = 64 * kKBlockBytes;

/// Describes the `slice`-th 32 bytes of K, in the block that starts at `address`.
template <bool kKMajor>
__device__ inline unsigned long long matrix_descriptor(unsigned address, int slice) {
  constexpr unsigned long long kSwizzle = 1ULL << 62;
  constexpr unsigned long long kEightRows = 8ULL * kKBlockBytes / 16 << 32;
  constexpr unsigned kNextAtom = kAtomBytes / 16 << 16;
  const unsigned low = (address & 0x3FFFF) / 16 + kNextAtom;
  return kSwizzle | kEightRows | (low + slice * (kKMajor ? 32 : 16 * kKBlockBytes) / 16);
}

template <int kWidth>
struct Width {};

}  // namespace kernlet::ptx
