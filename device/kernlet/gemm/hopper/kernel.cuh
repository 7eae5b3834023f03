// A persistent product for Hopper: one warp loads, and warpgroups multiply and store.
#pragma once

#include <kernlet/gemm/hopper/bulk_sink.cuh>
#include <kernlet/gemm/hopper/loader.cuh>
#include <kernlet/gemm/hopper/sums.cuh>

namespace kernlet::gemm::hopper {

template <class Shape, class Fused>
__device__ __forceinline__ void compute(const Share<Shape>& share, Ring<Shape> ring,
                                        const Fused& fused, char* memory, int warp, Corner corner) {
  const KernletHopperCall& call = share.call;
  const int group = warp / 4;
  const int top = Shape::kPingPong ? 0 : group * Shape::kBands * 64;
  const int turn = Shape::kPingPong ? group : 0;
  BulkSink<typename Fused::Out> sink(
      call, fused.out, reinterpret_cast<Patch*>(memory + call.patch_offset) + warp * call.patches);
  if (turn == 1) ring.skip(share.steps);
  take_over_from_last_kernel();

  for (unsigned unit = blockIdx.y + turn * gridDim.y; unit < call.units;
       unit += (Shape::kPingPong ? 2 : 1) * gridDim.y) {
    if (Shape::kPingPong && unit != blockIdx.y) corner = share.corner(unit);
    const Place first{corner.batch, corner.row + top + warp % 4 * kBandRows, corner.column};
    WarpTile<Fused, Shape::kBands, Shape::kN> tile(fused, first, 64);
    Sums<Shape> sums(share, top * kBlockBytes);
    if (Shape::kPingPong && unit != blockIdx.y) named_sync(1 + group, 256);
    sums.start(ring);
    if constexpr (Shape::kPingPong) {
      if (unit + gridDim.y < call.units) named_arrive(2 - group, 256);
      ring.skip(share.steps);
    } else if (unit + gridDim.y < call.units) {
      corner = share.corner(unit + gridDim.y);  // Behind the last products.
    }
    sums.finish();

    if (!Shape::kPingPong && call.split.value > 1) {
      const bool owns =
          sums.meet(reinterpret_cast<float4*>(memory), warp, first.row < fused.out.sizes[1]);
      cluster_arrive();
      if (!owns) break;
    }
    if constexpr (Shape::kWeights == 1) {
      tile.store(sink, sums);
    } else {
      tile.store(sink, sums, [&](int band, int i) { return sums(band, Shape::kN / 2 + i); });
    }
  }
  sink.drain();
}

template <class Shape, class Fused>
__global__ void __launch_bounds__(Shape::kThreads,
                                  Shape::kGroups == 1 && Shape::kWide <= 128 ? 2 : 1)
    product(const __grid_constant__ KernletHopperCall call, const __grid_constant__ Fused fused) {
  extern __shared__ __align__(1024) char memory[];
  const Share<Shape> share(call);
  const Ring<Shape> ring(call, shared_address(memory));
  // The shuffle tells the compiler that all lanes agree.
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);

  if (warp == Shape::kWarps && elected()) {
    for (int input = 0; input <= Shape::kWeights; ++input) {
      const KernletSide& side = input == 0 ? call.a : call.b;
      prefetch_map(call.inputs[input][0]);
      if (side.last_rows != side.rows) prefetch_map(call.inputs[input][1]);
    }
    if (call.bulk_store) prefetch_map(call.out);
  }
  // A warp makes one barrier at a time, however many of its lanes ask.
  if (warp < Shape::kWarps && elected()) {
#pragma unroll 1
    for (int stage = warp; stage < call.stages; stage += Shape::kWarps) {
      barrier_init(ring.full() + 16 * stage, 1);
      barrier_init(ring.free() + 16 * stage, Shape::kWarpsPerTile * (share.paired ? 2 : 1));
    }
    publish_barriers();
  }
  __syncwarp();
  if (share.paired) cluster_arrive_relaxed();
  const Corner corner = share.corner(blockIdx.y);
  __syncthreads();
  if (share.paired) cluster_wait();

  if (warp >= Shape::kWarps) {
    if constexpr (Shape::kGroups > 1)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Shape::kGroups == 2 ? 40 : 56));
    if (warp == Shape::kWarps) load(share, ring, corner);
    if (call.split.value > 1) {
      cluster_arrive_relaxed();
      cluster_wait();
      cluster_arrive_relaxed();
    }
  } else {
    if constexpr (Shape::kGroups > 1)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Shape::kGroups == 2 ? 232 : 152));
    compute(share, ring, fused, memory, warp, corner);
  }
  if (call.split.value > 1) cluster_wait();
}

}  // namespace kernlet::gemm::hopper
