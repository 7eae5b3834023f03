// A persistent product for Hopper: one warp loads, and warpgroups multiply and store.
#pragma once

#include <kernlet/gemm/hopper/loader.cuh>
#include <kernlet/gemm/hopper/sums.cuh>
#include <kernlet/gemm/hopper/transposing_sink.cuh>

namespace kernlet::gemm::hopper {

template <class Shape, class Out>
__device__ __forceinline__ auto make_sink(const KernletHopperCall& call, const TensorArg& out,
                                          char* memory, int warp) {
  auto* patches = reinterpret_cast<Patch*>(memory + call.patch_offset);
  if constexpr (Shape::kStoresByGroups) {
    return TransposingSink<Out>(call, out, patches, warp);
  } else if constexpr (Shape::kSwapped) {
    return ThreadSink<Out, true>(out, patches[warp]);
  } else {
    return BulkSink<Out>(call, out, patches + warp * call.patches);
  }
}

template <class Shape, class Fused>
__device__ __forceinline__ void compute(const Share<Shape>& share, Ring<Shape> ring,
                                        const Fused& fused, char* memory, int warp, Corner corner) {
  const KernletHopperCall& call = share.call;
  const int group = warp / 4;
  const int top = Shape::kPingPong ? 0 : group * Shape::kBands * 64;
  const int turn = Shape::kPingPong ? group : 0;
  auto sink = make_sink<Shape, typename Fused::Out>(call, fused.out, memory, warp);
  if (turn == 1) ring.skip(share.steps);
  take_over_from_last_kernel();

  for (unsigned unit = blockIdx.y + turn * gridDim.y; unit < call.units;
       unit += (Shape::kPingPong ? 2 : 1) * gridDim.y) {
    if (Shape::kPingPong && unit != blockIdx.y) corner = share.corner(unit);
    const int down = top + warp % 4 * kBandRows;
    Window window(fused.out, {corner.batch, corner.row + down, corner.column}, 64);
    if (Shape::kSwapped) window.limit(Shape::rows(call) - down, Shape::columns(call));
    WarpTile<Fused, Shape::kBands, Shape::kN, Shape::kSwapped> tile(fused, window);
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

    if (!Shape::kPingPong && !Shape::kStoresByGroups && call.split.value > 1) {
      const bool owns = sums.meet(reinterpret_cast<float4*>(memory), warp, !window.empty());
      cluster_arrive();
      if (!owns) break;
    }
    if constexpr (Shape::kWeights == 1) {
      tile.store(sink, sums);
    } else {
      tile.store(sink, sums, [&](int band, int i) { return sums(band, Shape::kN / 2 + i); });
    }
  }
  wait_for_stores<0>();
}

template <class Shape, class Fused>
__global__ void __launch_bounds__(Shape::kThreads,
                                  Shape::kGroups == 1 && Shape::kWide <= 128 ? 2 : 1)
    product(const __grid_constant__ KernletHopperCall call,
            const __grid_constant__ KernletHopperInputs<Shape::kWeights> inputs,
            const __grid_constant__ Fused fused) {
  extern __shared__ __align__(1024) char memory[];
  const Share<Shape> share(call);
  const Ring<Shape> ring(call, shared_address(memory));
  // The shuffle tells the compiler that all lanes agree.
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);

  if (warp == Shape::kWarps && elected()) {
    for (int input = 0; input <= Shape::kWeights; ++input) {
      const KernletSide& side = input == 0 ? call.a : call.b;
      prefetch_map(inputs.maps[input][0]);
      if (side.last_rows != side.rows) prefetch_map(inputs.maps[input][1]);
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
    if (warp == Shape::kWarps) load(share, inputs.maps, ring, corner);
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
