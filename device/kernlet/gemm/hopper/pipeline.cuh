// What the loading warp and the multiplying warps agree on: the shape, the stages, the order of
// tiles.
#pragma once

#include <kernlet/gemm/hopper/ptx.cuh>
#include <kernlet/gemm/hopper/wgmma.cuh>
#include <kernlet/gemm/warp_store.cuh>

namespace kernlet::gemm::hopper {

/// A tile is `kRows` by `kWidth`, which its one or two weights share. With `kTurns`, the warpgroups
/// take turns at whole tiles; otherwise they share each one. A stage is `kDepth` blocks of K.
///
/// With `kSwap`, the host has transposed the product: A holds the weights, and the output is likely
/// to be column-major. The tile's sizes are then only limits, and each call chooses its own.
template <class AType, class BType, bool kAIsAlongK, bool kBIsAlongK, int kWeightCount, int kRows,
          int kWidth, int kGroupCount, bool kTurns, int kDepth, bool kSwap>
struct Shape {
  using A = AType;
  using B = BType;
  static constexpr bool kAAlongK = kAIsAlongK;
  static constexpr bool kBAlongK = kBIsAlongK;
  static constexpr int kItemBytes = sizeof(A);
  static constexpr int kWeights = kWeightCount;
  static constexpr int kM = kRows;
  static constexpr int kN = kWidth / kWeights;
  static constexpr int kWide = kWidth;
  static constexpr int kGroups = kGroupCount;
  static constexpr bool kPingPong = kTurns;
  static constexpr int kBlocks = kDepth;
  static constexpr bool kSwapped = kSwap;
  static constexpr bool kStoresByGroups = kSwapped && kWide > 64;
  static_assert(!kSwapped || (kWeights == 1 && kItemBytes == 2 && kBAlongK && !kPingPong));

  __device__ static int rows(const KernletHopperCall& call) { return kSwapped ? call.a.step : kM; }
  __device__ static int columns(const KernletHopperCall& call) {
    return kSwapped ? call.b.step : kN;
  }

  static constexpr int kWarps = 4 * kGroups;
  static constexpr int kWarpsPerTile = kPingPong ? 4 : kWarps;
  static constexpr int kBands = kM / (kWarpsPerTile * kBandRows);
  /// Several warpgroups need the registers of a whole one that loads.
  static constexpr int kThreads = 32 * kWarps + (kGroups > 1 ? 128 : 32);
};

/// A place in the ring of stages. Each has a barrier for when it is full, and one for when it is
/// free.
template <class Shape>
class Ring {
 public:
  __device__ Ring(const KernletHopperCall& call, unsigned memory)
      : memory_(memory),
        barriers_(memory + call.patch_offset + Shape::kWarps * call.patches * sizeof(Patch)),
        a_bytes_((call.a.rows + 7) / 8 * 8 * kBlockBytes),
        b_bytes_(Shape::kWeights * Shape::columns(call) * kBlockBytes),
        stages_(call.stages) {}

  __device__ unsigned a(int block) const {
    return memory_ + (stage_ * Shape::kBlocks + block) * (a_bytes_ + b_bytes_);
  }
  __device__ unsigned b(int block) const { return a(block) + a_bytes_; }
  __device__ unsigned full() const { return barriers_ + 16 * stage_; }
  __device__ unsigned free() const { return full() + 8; }

  __device__ void wait_until_full() const { barrier_wait(full(), lap_); }
  __device__ void wait_until_free() const { barrier_wait(free(), lap_ ^ 1); }

  __device__ void advance() {
    const bool wraps = ++stage_ == stages_;
    stage_ = wraps ? 0 : stage_;
    lap_ ^= wraps;
  }
  __device__ void skip(unsigned count) {
    lap_ ^= (stage_ + count) / stages_ % 2;
    stage_ = (stage_ + count) % stages_;
  }

 private:
  unsigned memory_, barriers_, a_bytes_, b_bytes_, stages_;
  unsigned stage_ = 0;
  unsigned lap_ = 0;
};

__device__ inline unsigned quotient(unsigned number, const KernletDivisor& divisor) {
  return __umul64hi(2ULL * number, divisor.reciprocal);
}

struct Corner {
  int batch, row, column;
};

/// A block's share of the work. The grid's x is the rank in a cluster, and its y the cluster.
template <class Shape>
struct Share {
  __device__ explicit Share(const KernletHopperCall& given)
      : call(given),
        paired(call.pairing != KernletPairing::None),
        first_step(paired ? 0 : quotient(blockIdx.x * call.steps, call.split)),
        steps(paired ? call.steps
                     : quotient((blockIdx.x + 1) * call.steps, call.split) - first_step) {}

  /// Units go down a strip, then along it, and back along the next. So those that run together are
  /// near a square, and the next ones find one of its sides in L2.
  __device__ Corner corner(unsigned unit) const {
    const unsigned batch = quotient(unit, call.per_batch);
    unit -= batch * call.per_batch.value;
    const unsigned strip = quotient(unit, call.per_strip);
    unit -= strip * call.per_strip.value;
    const KernletDivisor height = strip == call.last_strip ? call.last_height : call.height;
    const unsigned along = quotient(unit, height);
    unsigned row = strip * call.height.value + unit - along * height.value;
    unsigned column = strip % 2 == 0 ? along : call.across - 1 - along;
    if (call.pairing == KernletPairing::SharingB) row = 2 * row + blockIdx.x;
    if (call.pairing == KernletPairing::SharingA) column = 2 * column + blockIdx.x;
    return {int(batch), int(row * Shape::rows(call)), int(column * Shape::columns(call))};
  }

  const KernletHopperCall& call;
  bool paired;
  int first_step, steps;
};

}  // namespace kernlet::gemm::hopper
